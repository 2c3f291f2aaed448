// The labelling page. The server holds the work, and answers every request with the whole state.
import { counted, element, fold, labelText, matches, Outage, percent, postJson, report, RETRY_MS } from "./common.js";

const LISTED = 9;
const LISTED_WITHOUT_KEY = 4;
const POLL_MS = 1000;
const WAITING_POLL_MS = 100;
const PATIENCE_MS = 5000;
const DOUBLE_TAP_MS = 400;
const NEXT_KEY_MS = 300; // A digit that another key follows this soon is the start of a name, such as 2fa.
const NEXT_KEY_OF_NAME_MS = 1000; // The wait is longer when a class's name does start with that digit.
const LONG_TEXT = 300; // Characters.

const find = (selector) => document.querySelector(selector);
const search = find(".find");
const dialog = find("dialog");
const form = find("dialog form").elements;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const whole = (share) => `${Math.round(100 * share)}%`;

let state = null;
let question = null; // The text on show. Only the visitor's own action replaces it or moves its classes.
let offered = []; // The choices on show.
let marked = 0; // The one that Enter picks during a search.
let busy = false;
let actions = 0;
let lastTap = -Infinity;
let pressed = null; // A number key that is waiting to see whether a name is being typed.
let lastDigit = null; // A number key that has given its answer, but may yet prove to be the start of a name.
const changes = []; // This tab's own, for undo.

const call = (name, body = {}) => postJson(`api/${name}`, { pool: document.body.dataset.pool, ...body }, PATIENCE_MS);
const warn = (message) => report(find(".question"), message && new Error(message));

// A call whose reply is lost may have been saved or not. It is sent again until the server says which.
async function deliver(name, body) {
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  for (let repeated = false; ; repeated = true) {
    try {
      return await call(name, { id, ...body });
    } catch (error) {
      if (!(error instanceof Outage)) throw Object.assign(error, { repeated });
      warn("The server does not answer, so this may or may not be saved. Is it still running? Trying again…");
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
}

// One action at a time: a key pressed before the next text shows would answer a text that nobody has read.
async function act(name, body, said) {
  if (busy) return;
  busy = true;
  releaseDigit();
  actions++;
  try {
    const reply = await deliver(name, body);
    if (reply.change) changes.push({ id: reply.change, said });
    if (name === "undo") changes.pop();
    warn(null);
    find(".last").textContent = said;
    show(reply);
    return true;
  } catch (error) {
    // A server that was restarted between two tries may have saved the first, and refused the second for that reason.
    const outcome = error.repeated ? "The server answers again." : name === "undo" ? "Not undone." : "Not saved.";
    warn(`${outcome} ${error.message}`);
    find(".last").textContent = "";
    if (error.response?.status === 409) await catchUp(name);
  } finally {
    busy = false;
  }
}

// Another tab got there first.
async function catchUp(name) {
  if (name === "undo") changes.pop();
  await call("state").then(show, () => {});
}

// The second tap of a double tap would fall on a text that nobody has read.
function onTap(button, action) {
  button.addEventListener("click", (event) => {
    if (event.timeStamp - lastTap < DOUBLE_TAP_MS) return;
    lastTap = event.timeStamp;
    action();
  });
}

function answer(choice) {
  if (!question || !choice) return;
  const body = { row: question.row, asked: question.asked, label: choice.name, new: Boolean(choice.isNew) };
  return act("answer", body, `${choice.name}: ${question.text.slice(0, 200)}`);
}

const skip = () => question && act("skip", { row: question.row }, `Skipped: ${question.text.slice(0, 200)}`);
const undo = () => changes.length && act("undo", { change: changes.at(-1).id }, `Undone. ${changes.at(-1).said}`);

// Retraining goes on behind the page, and other tabs may be at work too.
async function poll() {
  const before = actions;
  try {
    const reply = await call("state");
    if (!busy && actions === before) (question ? showProgress : show)(reply);
  } catch (error) {
    report(find(".sheet"), error);
    find(".progress").textContent = error.message;
  }
  setTimeout(poll, state && !question && !state.finished ? WAITING_POLL_MS : POLL_MS);
}

function show(reply) {
  showProgress(reply);
  question = reply.question;
  const idle = reply.finished ? "Every text has been labelled or skipped, or is a copy of one." : "Choosing the next text…";
  find(".reading .text").textContent = question?.text ?? idle;
  find(".reading").classList.toggle("long", question?.text.length > LONG_TEXT);
  find(".reading").scrollTop = 0;
  const cells = (question?.context ?? []).map(([name, value]) => `${name}: ${value}`);
  find(".context").replaceChildren(...(question ? [question.place, ...cells] : []).map((text) => element("span", "", element("bdi", "", text))));
  find(".skip").disabled = search.disabled = !question;
  find(".undo").disabled = !changes.length;
  endSearch();
  if (find(".reading").getBoundingClientRect().top < 0) scrollTo(0, 0);
}

function showProgress(reply) {
  const { labelled, rows, classes, estimates, problem } = reply;
  const sameClasses = JSON.stringify(classes) === JSON.stringify(state?.classes);
  state = reply;
  const estimate = estimates.at(-1);
  const score = estimate ? ` · about ${whole(estimate.score)} right` : "";
  find(".progress").textContent = `${labelled.toLocaleString("en")} of ${rows.toLocaleString("en")} labelled${score}`;
  showEstimate(estimates);
  report(find(".sheet"), problem && new Error(problem));
  find(".rename").disabled = !classes.length;
  find(".known h3").textContent = `Classes (${classes.length.toLocaleString("en")})`;
  if (sameClasses) return;
  const lines = classes.toSorted((a, b) => b.rows - a.rows || byName(a.name, b.name));
  find(".known tbody").replaceChildren(
    ...lines.map(({ name, rows }) => element("tr", "", element("th", "", labelText(name)), element("td", "figure", rows.toLocaleString("en")))),
  );
}

function showEstimate(estimates) {
  const [first, last] = [estimates[0], estimates.at(-1)];
  const interval = last && element("small", "", `likely ${whole(last.low)} to ${whole(last.high)}`);
  find(".estimate .verdict").replaceChildren(...(last ? [whole(last.score), " ", interval] : ["–"]));
  find(".estimate .note").textContent = last
    ? `From the ${counted(last.rows, "text")} drawn at random, each held out in turn. Always giving the commonest class gets ${whole(last.baseline)}.`
    : "About one text in five is drawn at random to measure this. It shows once there are enough of those.";
  find(".estimate svg").toggleAttribute("hidden", estimates.length < 2);
  if (estimates.length < 2) return;
  const line = (name) => estimates.map((point) => `${(100 * (point.labelled - first.labelled)) / (last.labelled - first.labelled)},${100 - 100 * point[name]}`);
  find("polyline").setAttribute("points", line("score").join(" "));
  find("polygon").setAttribute("points", [...line("high"), ...line("low").reverse()].join(" "));
}

// The server gives classes their lasting keys. If it gives none, this text's likeliest classes get the keys.
function keyedChoices(likeliestFirst) {
  const keyed = likeliestFirst.filter(({ key }) => key);
  if (!keyed.length) return likeliestFirst.slice(0, LISTED).map((each, at) => ({ ...each, key: `${at + 1}` }));
  const place = ({ key, name }) => (key === "0" && name !== "0" ? 10 : key);
  const others = likeliestFirst.filter(({ key }) => !key).slice(0, LISTED_WITHOUT_KEY);
  return [...keyed.sort((a, b) => place(a) - place(b)), ...others];
}

function choices(typed) {
  const chances = new Map(question.likeliest);
  const all = state.classes.map((each) => ({ ...each, chance: chances.get(each.name) ?? 0 }));
  all.sort((a, b) => b.chance - a.chance || byName(a.name, b.name));
  if (!typed) return keyedChoices(all);
  const exact = (each) => fold(each.name) === fold(typed);
  const found = all.filter(({ name, description }) => matches(`${name} ${description}`, typed));
  found.sort((a, b) => exact(b) - exact(a));
  if (found.some(exact)) return found.slice(0, LISTED);
  return [...found.slice(0, LISTED - 1), { name: typed, isNew: true }];
}

function choiceButton(choice, at, searching) {
  const name = element("span", "name", ...(choice.isNew ? ["New class: "] : []), labelText(choice.name));
  if (choice.description) name.append(element("small", "", choice.description));
  const button = element("button", choice.isNew ? "new" : "", name);
  if (!searching && choice.key) button.prepend(element("kbd", "", choice.key));
  button.style.setProperty("--chance", percent(choice.chance ?? 0)); // A bar and no figure, as it is not calibrated.
  button.ariaCurrent = searching && at === marked ? "true" : null;
  button.addEventListener("mousedown", (event) => event.preventDefault()); // Leaving the search would redraw the list.
  onTap(button, () => answer(choice));
  return button;
}

function showChoices() {
  offered = question ? choices(search.value.trim()) : [];
  const searching = document.activeElement === search;
  const hint = question && !offered.length ? [element("p", "empty", "Type a name for this text’s class.")] : [];
  find(".choices").replaceChildren(...offered.map((choice, at) => choiceButton(choice, at, searching)), ...hint);
}

function endSearch() {
  releaseDigit();
  search.value = "";
  search.blur();
  marked = 0;
  showChoices();
}

function searchKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Enter") answer(event.shiftKey ? offered.find(({ isNew }) => isNew) : offered[marked]);
  else if (event.key === "Escape") endSearch();
  else if (step && offered.length) marked = (marked + step + offered.length) % offered.length;
  else return false;
  showChoices();
  return true;
}

// A digit that is no class's key can only be the start of a name.
function pressDigit(digit) {
  const at = offered.findIndex(({ key }) => key === digit);
  if (at < 0) return startSearch(digit);
  const choice = offered[at];
  const startsName = state.classes.some(({ name }) => name !== digit && name.startsWith(digit));
  const until = performance.now() + NEXT_KEY_OF_NAME_MS;
  const choose = () => {
    releaseDigit();
    return answer(choice);
  };
  const chooseForNow = () => (lastDigit = { typed: digit, until, saved: Promise.resolve(choose()) });
  pressed = { digit, choose, timer: setTimeout(chooseForNow, startsName ? NEXT_KEY_OF_NAME_MS : NEXT_KEY_MS) };
  find(".choices").children[at].ariaCurrent = "true";
}

function releaseDigit() {
  clearTimeout(pressed?.timer);
  pressed = null;
}

function startSearch(typed) {
  releaseDigit();
  search.value = typed;
  search.focus();
}

const isCharacter = (event) => /^.$/u.test(event.key) && !event.metaKey && event.ctrlKey === event.altKey; // AltGr is both.

// Nobody has read the next text so soon, so a letter means that the digit began a name. Its answer is taken back.
function continuesName(event) {
  const name = lastDigit;
  if (!name || !isCharacter(event)) return false;
  if (!name.undone && (event.timeStamp > name.until || !/\p{L}/u.test(event.key))) return false;
  name.typed += event.key;
  name.undone ??= name.saved.then(async (saved) => {
    if (saved) await undo();
    lastDigit = null;
    startSearch(name.typed);
  });
  return true;
}

function keyAfterDigit(event) {
  if (isCharacter(event)) startSearch(pressed.digit + event.key);
  else if (event.key === "Enter") pressed.choose();
  else if (["Escape", "Backspace", "ArrowLeft"].includes(event.key) || event.key === "z") endSearch();
  else return false;
  return true;
}

function pageKey(event) {
  if ((event.ctrlKey || event.metaKey) && event.key === "z") undo();
  else if (isCharacter(event) && event.key !== " ") {
    if (busy) return true;
    if (/\d/.test(event.key)) pressDigit(event.key);
    else startSearch(event.key === "/" ? "" : event.key);
  } else if (event.ctrlKey || event.metaKey || event.altKey) return false;
  else if (event.key === "ArrowRight") skip();
  else if (event.key === "ArrowLeft") undo();
  else if (event.key === "F2") find(".rename").click();
  else return false;
  return true;
}

addEventListener("keydown", (event) => {
  if (dialog.open || event.isComposing || event.keyCode === 229) return;
  const inSearch = event.target === search;
  // A key held down would label text after text. Enter would also go on pressing a button.
  if (event.repeat && event.key === "Enter") return event.preventDefault();
  if (event.repeat && !inSearch) return;
  if (continuesName(event)) return event.preventDefault();
  if (event.key !== "Shift" && !lastDigit?.undone) lastDigit = null;
  if ((inSearch ? searchKey : pressed ? keyAfterDigit : pageKey)(event)) event.preventDefault();
});
search.addEventListener("input", () => {
  marked = 0;
  showChoices();
});
search.addEventListener("focus", () => {
  releaseDigit();
  showChoices();
});
search.addEventListener("blur", showChoices);
onTap(find(".skip"), skip);
onTap(find(".undo"), undo);

const merging = () => form.name.value.trim() !== form.old.value && state.classes.some(({ name }) => name === form.name.value.trim());
find(".rename").addEventListener("click", () => {
  const names = state.classes.map(({ name }) => name).sort(byName);
  for (const list of [form.old, find("datalist")]) list.replaceChildren(...names.map((name) => new Option(name, name)));
  form.name.value = "";
  find("dialog .primary").textContent = "Rename";
  dialog.showModal();
});
dialog.addEventListener("input", () => (find("dialog .primary").textContent = merging() ? "Merge" : "Rename"));
dialog.addEventListener("submit", () => {
  const [old, name] = [form.old.value, form.name.value.trim()];
  act("rename", { old, new: name }, merging() ? `Merged ${old} into ${name}.` : `Renamed ${old} to ${name}.`);
});
find(".cancel").addEventListener("click", () => dialog.close());

poll();

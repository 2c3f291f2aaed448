// The labelling page: the question on show, and the keys that answer it.
import { element, report } from "./common.js";
import { act, call, changes, desk, find, namesText, onTap, several, undo } from "./label_calls.js";
import { byName, isCharacter, LISTED, Picker } from "./label_picker.js";
import { showProgress } from "./label_progress.js";
import { load, reviewKey, showFilters } from "./label_review.js";

const LISTED_WITHOUT_KEY = 4;
const POLL_MS = 1000;
const WAITING_POLL_MS = 100;
const NEXT_KEY_MS = 300; // A digit that another key follows this soon is the start of a name, such as 2fa.
const NEXT_KEY_OF_NAME_MS = 1000; // The wait is longer when a class's name does start with that digit.
const LONG_TEXT = 300; // Characters.

const picker = new Picker(find(".question"), keyedChoices, answer);
const { search } = picker;
const dialog = find("dialog.renaming");
const form = dialog.querySelector("form").elements;
const person = find(".person");

let question = null; // The text on show. While anyone may be reading it, only their own action replaces it.
let wasAway = false; // The page was hidden, so its text may have gone to someone else.
let pressed = null; // A number key that is waiting to see whether a name is being typed.
let lastDigit = null; // A number key that has given its answer, but may yet prove to be the start of a name.

const reviewing = () => location.hash === "#review";

function answer(names, isNew) {
  releaseDigit();
  const body = { row: question.row, asked: question.asked, label: names, new: isNew };
  return act("answer", body, `${namesText(names)}: ${question.text.slice(0, 200)}`);
}

const skip = () => question && act("skip", { row: question.row }, `Skipped: ${question.text.slice(0, 200)}`);

// Retraining goes on behind the page, and other people may be at work too.
async function poll() {
  const before = desk.actions;
  try {
    const reply = await call("state", { showing: question && { row: question.row, asked: question.asked } });
    const isFirst = !desk.state;
    const mayReplace = !question || ((wasAway || reviewing()) && reply.question?.row !== question.row);
    if (!desk.busy && desk.actions === before) (mayReplace ? show : showProgress)(reply);
    if (isFirst) showView();
    wasAway = document.hidden;
  } catch (error) {
    report(find(".sheet"), error);
    find(".progress").textContent = error.message;
  }
  setTimeout(poll, desk.state && !question && !desk.state.finished ? WAITING_POLL_MS : POLL_MS);
}

function showView() {
  if (!desk.state) return;
  find("main.columns").hidden = reviewing();
  find(".review").hidden = !reviewing();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = (link.hash === "#review") === reviewing() ? "page" : null;
  document.activeElement.blur();
  if (!reviewing()) return picker.draw(); // The review may have changed the classes.
  showFilters();
  load(0, true);
}

function idleText({ finished, pages }) {
  if (!finished) return "Choosing the next text…";
  const others = pages > 1 ? ", or is on another page" : "";
  return `Every text has been labelled or skipped, or is a copy of one${others}. Review lists the answers.`;
}

function show(reply) {
  showProgress(reply);
  question = reply.question;
  find(".reading .text").textContent = question?.text ?? idleText(reply);
  find(".reading").classList.toggle("long", question?.text.length > LONG_TEXT);
  find(".reading").scrollTop = 0;
  const cells = (question?.context ?? []).map(([name, value]) => `${name}: ${value}`);
  find(".context").replaceChildren(...(question ? [question.place, ...cells] : []).map((text) => element("span", "", element("bdi", "", text))));
  find(".skip").disabled = search.disabled = !question;
  find(".undo").disabled = find(".back").disabled = !changes.length;
  releaseDigit();
  picker.start(question?.likeliest);
  if (!reviewing() && find(".reading").getBoundingClientRect().top < 0) scrollTo(0, 0);
}

// The server gives classes their lasting keys. If it gives none, this text's likeliest classes get the keys.
function keyedChoices(likeliestFirst) {
  const keyed = likeliestFirst.filter(({ key }) => key);
  if (!keyed.length) return likeliestFirst.slice(0, LISTED).map((each, at) => ({ ...each, key: `${at + 1}` }));
  const place = ({ key, name }) => (key === "0" && name !== "0" ? 10 : key);
  const others = likeliestFirst.filter(({ key }) => !key).slice(0, LISTED_WITHOUT_KEY);
  return [...keyed.sort((a, b) => place(a) - place(b)), ...others];
}

function endSearch() {
  releaseDigit();
  picker.endSearch();
}

function searchKey(event) {
  if (event.key !== "Escape") return picker.searchKey(event);
  endSearch();
  return true;
}

// A digit that is no class's key can only be the start of a name.
function pressDigit(digit) {
  const at = picker.offered.findIndex(({ key }) => key === digit);
  if (at < 0) return startSearch(digit);
  const choice = picker.offered[at];
  if (several) return picker.pick(choice); // A tick saves nothing, and the next digit may follow at once.
  const startsName = desk.state.classes.some(({ name }) => name !== digit && name.startsWith(digit));
  const until = performance.now() + NEXT_KEY_OF_NAME_MS;
  const choose = () => {
    releaseDigit();
    return picker.pick(choice);
  };
  const chooseForNow = () => (lastDigit = { typed: digit, until, saved: Promise.resolve(choose()) });
  pressed = { digit, choose, timer: setTimeout(chooseForNow, startsName ? NEXT_KEY_OF_NAME_MS : NEXT_KEY_MS) };
  picker.list.children[at].ariaCurrent = "true";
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
    if (desk.busy) return true;
    if (/\d/.test(event.key)) pressDigit(event.key);
    else if (several && event.key === "-") picker.none();
    else startSearch(event.key === "/" ? "" : event.key);
  } else if (event.ctrlKey || event.metaKey || event.altKey) return false;
  else if (several && event.key === "Enter" && !event.target.matches("button, a")) picker.save(false);
  else if (event.key === "ArrowRight") skip();
  else if (event.key === "ArrowLeft") undo();
  else if (event.key === "F2") find(".rename").click();
  else return false;
  return true;
}

addEventListener("keydown", (event) => {
  if (event.defaultPrevented || find("dialog[open]") || event.isComposing || event.keyCode === 229) return;
  if (event.target === person) return ["Enter", "Escape"].includes(event.key) && person.blur();
  if (event.key === "F4" && !event.altKey && !event.ctrlKey) {
    location.hash = reviewing() ? "label" : "review";
    return event.preventDefault();
  }
  const inSearch = event.target === search;
  // A key held down would label text after text. Enter would also go on pressing a button.
  if (event.repeat && event.key === "Enter") return event.preventDefault();
  if (reviewing()) return (!event.repeat || event.key !== "ArrowLeft") && reviewKey(event) && event.preventDefault();
  if (event.repeat && !inSearch) return;
  if (continuesName(event)) return event.preventDefault();
  if (event.key !== "Shift" && !lastDigit?.undone) lastDigit = null;
  if ((inSearch ? searchKey : pressed ? keyAfterDigit : pageKey)(event)) event.preventDefault();
});
search.addEventListener("focus", releaseDigit);
addEventListener("hashchange", showView);
document.addEventListener("visibilitychange", () => (wasAway = true));
person.value = localStorage.getItem("lextally-name") ?? "";
person.addEventListener("input", () => localStorage.setItem("lextally-name", person.value));
if (several) onTap(find(".question .save"), () => picker.save(true));
onTap(find(".skip"), skip);
onTap(find(".undo"), undo);

const merging = () => form.name.value.trim() !== form.old.value && desk.state.classes.some(({ name }) => name === form.name.value.trim());
find(".rename").addEventListener("click", () => {
  const names = desk.state.classes.map(({ name }) => name).sort(byName);
  for (const list of [form.old, find("datalist")]) list.replaceChildren(...names.map((name) => new Option(name, name)));
  form.name.value = "";
  find(".renaming .primary").textContent = "Rename";
  dialog.showModal();
});
dialog.addEventListener("input", () => (find(".renaming .primary").textContent = merging() ? "Merge" : "Rename"));
dialog.addEventListener("submit", () => {
  const [old, name] = [form.old.value, form.name.value.trim()];
  act("rename", { old, new: name }, merging() ? `Merged ${old} into ${name}.` : `Renamed ${old} to ${name}.`);
});
for (const button of document.querySelectorAll(".cancel")) button.addEventListener("click", () => button.closest("dialog").close());

desk.show = show;
desk.warn = (message) => [".question", ".review"].forEach((place) => report(find(place), message && new Error(message)));
poll();

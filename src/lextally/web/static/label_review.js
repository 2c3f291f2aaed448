// The review list. Its rows stay where they are while they are corrected, so that nobody loses their place.
import { counted, element, labelText, report } from "./common.js";
import { act, call, changes, desk, find, namesText, onTap, several, undo } from "./label_calls.js";
import { byName, isCharacter, LISTED, Picker } from "./label_picker.js";

const PAGE_ROWS = 50;
const CHECKING_POLL_MS = 300;

const view = find(".review");
const filters = find(".filters").elements;
const list = find(".answers");
const dialog = find("dialog.correcting");

let rows = []; // These are on show, in order.
let start = 0;
let requests = 0;
let targets = []; // The dialog corrects these rows.
const corrections = []; // Each of this list's corrections keeps its rows as they were, for when it is undone.

const boxes = () => [...list.querySelectorAll("input")];
const selected = () => rows.filter((_, at) => list.children[at].querySelector("input").checked);

export function showFilters() {
  const chosen = filters.label.value;
  const { classes, counts } = desk.state;
  const option = (text, count, filter) => new Option(`${text} (${count.toLocaleString("en")})`, JSON.stringify(filter));
  filters.label.replaceChildren(
    option("All labelled", counts.labelled, {}),
    option("Skipped", counts.skipped, { skipped: true }),
    ...(several ? [option("None of these", counts.none_of_these, { label: "" })] : []),
    ...classes.toSorted((a, b) => byName(a.name, b.name)).map(({ name, rows }) => option(name, rows, { label: name })),
  );
  filters.label.value = chosen;
  filters.label.selectedIndex = Math.max(filters.label.selectedIndex, 0);
}

export async function load(from = 0, check = false) {
  const mine = ++requests;
  const order = filters.order.value;
  const wanted = { ...JSON.parse(filters.label.value), search: filters.search.value, order, start: from, count: PAGE_ROWS };
  try {
    const reply = await call("review", { ...wanted, check: check && order === "suspect" });
    if (mine !== requests) return;
    [rows, start] = [reply.rows, from];
    list.replaceChildren(...rows.map(item));
    find(".found").textContent = describe(reply, order);
    find(".previous").disabled = !start;
    find(".next").disabled = start + rows.length >= reply.found;
    showSelection();
    scrollTo(0, 0);
    if (reply.checking) setTimeout(() => mine === requests && load(), CHECKING_POLL_MS);
  } catch (error) {
    report(view, error);
  }
}

function describe({ checking, checked, found }, order) {
  if (checking) return "Checking the labels…";
  if (!found) return "No answers here.";
  const range = `${(start + 1).toLocaleString("en")} to ${(start + rows.length).toLocaleString("en")} of ${counted(found, "text")}.`;
  return order === "suspect" && !checked ? `${range} Checking needs two classes of five texts, so the newest come first.` : range;
}

function item(row) {
  const box = Object.assign(document.createElement("input"), { type: "checkbox" });
  const text = Object.assign(element("span", "text", row.text), { dir: "auto" });
  const given = element("button", "given", labelText(row.skipped ? "Skipped" : namesText(row.labels)));
  given.tabIndex = -1; // Enter on the row does the same.
  onTap(given, () => correct([row]), true);
  const doubt = row.suggested !== null && !row.labels.includes(row.suggested);
  const notes = [doubt && element("span", "doubt", "looks like ", labelText(row.suggested || "none of these")), row.by && element("bdi", "", `by ${row.by}`)];
  return element("li", "", element("label", "", box, text), element("p", "note", given, ...notes.filter(Boolean)));
}

function showSelection() {
  const count = selected().length;
  Object.assign(find(".change"), { disabled: !count, textContent: count ? `Change ${count}` : "Change" });
  Object.assign(filters.all, { checked: count > 0 && count === rows.length, disabled: !rows.length });
}

// Redraws the rows that have a new version.
function replace(versions) {
  const focused = boxes().indexOf(document.activeElement);
  for (const version of versions) {
    const at = rows.findIndex(({ row }) => row === version.row);
    if (at >= 0) list.children[at].replaceWith(item((rows[at] = version)));
  }
  boxes()[focused]?.focus();
  showSelection();
  showFilters();
}

const shared = () => targets[0].labels.filter((name) => targets.every(({ labels }) => labels.includes(name)));

function correct(chosen) {
  if (!chosen.length || desk.busy) return;
  targets = chosen;
  dialog.querySelector("h3").textContent = chosen.length > 1 ? `Change ${chosen.length} texts` : chosen[0].text;
  dialog.showModal();
  const suggestions = chosen.map(({ suggested }) => suggested);
  const chances = suggestions.map((name) => [name, suggestions.filter((other) => other === name).length / chosen.length]);
  picker.start(chances, several ? shared() : []);
  if (!matchMedia("(pointer: coarse)").matches) picker.search.focus(); // On a phone, a keyboard would cover the classes.
}

// With several labels, the dialog shows those that all its rows share. Unless it answers none, a row keeps its others.
async function submit(names, isNew) {
  const [before, common] = [targets, shared()];
  const keeps = several && (names.length || common.length);
  const labels = (row) => [...new Set([...(keeps ? row.labels.filter((name) => !common.includes(name)) : []), ...names])];
  const after = before.map((row) => ({ ...row, labels: labels(row), skipped: false, by: find(".person").value.trim() }));
  const body = { rows: after.map(({ row, labels }, at) => ({ row, was: before[at].labels, label: labels })), new: isNew };
  const what = before.length > 1 ? counted(before.length, "text") : before[0].text.slice(0, 200);
  dialog.close();
  if (!(await act("correct", body, `${names.length || !keeps ? namesText(names) : "Changed"}: ${what}`))) return load(start);
  corrections.push({ change: desk.state.change, before });
  replace(after);
}

async function undoHere() {
  if (!changes.length || desk.busy) return;
  const own = corrections.find(({ change }) => change === changes.at(-1).id);
  if ((await undo()) && own) return replace(own.before);
  showFilters();
  load(start);
}

function selectAll(checked) {
  for (const box of boxes()) box.checked = checked;
  showSelection();
}

function move(step, selecting) {
  const all = boxes();
  const at = all.indexOf(document.activeElement);
  const next = all[Math.max(at + step, 0)];
  if (!next) return;
  if (selecting && at >= 0) all[at].checked = next.checked = true;
  next.focus({ preventScroll: true });
  next.closest("li").scrollIntoView({ block: "nearest" });
  showSelection();
}

export function reviewKey(event) {
  const command = event.ctrlKey || event.metaKey;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const here = rows[boxes().indexOf(event.target)];
  if (event.target.matches("select")) return false;
  if (step) move(step, event.shiftKey);
  else if (event.target === filters.search) return false;
  else if (event.key === "Enter" && !event.target.matches("button")) correct(selected().length || !here ? selected() : [here]);
  else if (command && event.key === "a") selectAll(true);
  else if (event.key === "Escape") selectAll(false);
  else if ((command && event.key === "z") || (event.key === "ArrowLeft" && !event.altKey)) undoHere();
  else if (event.key === "PageDown" || event.key === "PageUp") find(event.key === "PageUp" ? ".previous" : ".next").click();
  else if (isCharacter(event) && event.key !== " ") {
    filters.search.select();
    return event.key === "/"; // Any other character goes on into the search.
  } else return false;
  return true;
}

const picker = new Picker(dialog, (classes) => classes.slice(0, LISTED).map((each) => ({ ...each, key: null })), submit);
picker.search.addEventListener("keydown", (event) => {
  if (event.isComposing || event.keyCode === 229) return;
  if ((event.repeat && event.key === "Enter") || picker.searchKey(event)) event.preventDefault();
});
dialog.querySelector(".save")?.addEventListener("click", () => picker.save(true));
find(".filters").addEventListener("submit", (event) => event.preventDefault());
filters.search.addEventListener("input", () => load());
filters.label.addEventListener("change", () => load());
filters.order.addEventListener("change", () => load(0, true));
filters.all.addEventListener("change", () => selectAll(filters.all.checked));
list.addEventListener("change", showSelection);
find(".previous").addEventListener("click", () => load(Math.max(start - PAGE_ROWS, 0)));
find(".next").addEventListener("click", () => load(start + rows.filter(isListed).length));
find(".change").addEventListener("click", () => correct(selected()));
onTap(find(".review .back"), undoHere);

// A row that was corrected out of this list no longer counts towards where the next page starts.
function isListed(row) {
  const { label, skipped = false } = JSON.parse(filters.label.value);
  return row.skipped === skipped && (label === undefined || (row.labels.length ? row.labels : [""]).includes(label));
}

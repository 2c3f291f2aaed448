// Sends chosen or dropped files, and saves what comes back. Only a file's kind is sent, not its name.
import { address, counted, element, post, report } from "./common.js";

const ALIASES = { tab: "tsv", ndjson: "jsonl", xlsm: "xlsx" };
const NO_TEXT = "none"; // The value of the choice that leaves one of the model's columns empty.

export function upload(view) {
  const card = view.querySelector(".upload");
  const picker = card.querySelector("[type=file]");
  const list = card.querySelector(".files");

  function take(files) {
    if (!files.length) return;
    // Earlier files give way, unless they are still being worked on.
    for (const entry of list.querySelectorAll(".file:not([aria-busy=true])")) {
      URL.revokeObjectURL(entry.querySelector("a")?.href);
      entry.remove();
    }
    list.append(...[...files].map((file) => fileEntry(view, card, file)));
    list.scrollIntoView({ block: "nearest" });
  }

  picker.addEventListener("change", () => {
    take(picker.files);
    picker.value = ""; // So that choosing the same file again counts as a change.
  });
  view.addEventListener("dragover", (event) => card.classList.toggle("over", event.dataTransfer.types.includes("Files")));
  view.addEventListener("dragleave", () => card.classList.remove("over"));
  view.addEventListener("drop", (event) => {
    card.classList.remove("over");
    take(event.dataTransfer.files);
  });
}

// One file with its own options. Changing one sends the file again.
function fileEntry(view, card, file) {
  const entry = card.querySelector("template").content.firstElementChild.cloneNode(true);
  const find = (selector) => entry.querySelector(selector);
  const choices = [...entry.querySelectorAll("select")];
  const texts = choices.filter((choice) => choice.name === "text");
  const [, stem, suffix = "txt"] = file.name.match(/^(.*?)(?:\.([^.]+))??(?:\.(?:gz|bz2|xz|zst))?$/is);
  const format = ALIASES[suffix.toLowerCase()] ?? suffix.toLowerCase();
  let newest = 0;

  function url() {
    const made = address(view, `predict?format=${format}`);
    for (const name of ["encoding", "separator"]) {
      const value = find(`[name=${name}]`).value.trim();
      if (value) made.searchParams.set(name, value);
    }
    if (find("[name=no_header]").checked) made.searchParams.set("no_header", true);
    if (choices.some((choice) => choice.value)) {
      for (const choice of choices) made.searchParams.append(choice.name, columnOf(choice));
    }
    return made;
  }

  function columnOf(choice) {
    if (choice.value === NO_TEXT) return "";
    return choice.value ? JSON.parse(choice.value) : choice.dataset.name;
  }

  function offerColumns(response) {
    const columns = JSON.parse(response?.headers.get("lextally-columns") ?? null);
    for (const choice of columns ? choices : []) {
      const chosen = choice.value;
      choice.replaceChildren(new Option("As in training", ""), ...columns.map((name) => new Option(name, JSON.stringify(name))));
      if (choice.name === "text" && texts.length > 1) choice.append(new Option("None: leave it empty", NO_TEXT));
      choice.value = chosen;
      choice.selectedIndex = Math.max(choice.selectedIndex, 0);
      choice.parentElement.hidden = false;
    }
  }

  async function predicted() {
    const formats = card.dataset.formats.split(" ");
    if (!formats.includes(format)) throw new Error(`A .${suffix} file cannot be read. Use one of: ${formats.join(", ")}.`);
    if (file.size > card.dataset.limit) {
      throw new Error(`The file is over the limit of ${card.dataset.limit / 1e6} MB. Use lextally predict, which has none.`);
    }
    const response = await post(url(), { body: file });
    return { response, summary: JSON.parse(response.headers.get("lextally-summary")), blob: await response.blob() };
  }

  async function send() {
    const mine = ++newest;
    entry.ariaBusy = true;
    URL.revokeObjectURL(find("a")?.href);
    find(".outcome").replaceChildren(element("p", "", `Working on ${file.name}…`));
    report(entry, null);
    const result = await predicted().catch((error) => error);
    if (mine !== newest) return;
    entry.ariaBusy = false;
    offerColumns(result.response);
    if (result instanceof Error) {
      find(".outcome").replaceChildren(element("p", "", element("b", "", file.name)));
      find("details").open = Boolean(result.response); // The server read the file, so an option may help.
      return report(entry, result);
    }
    const { rows, notices, format: written } = result.summary;
    const name = `${stem}-predictions.${written}`;
    const link = Object.assign(element("a", "", name), { href: URL.createObjectURL(result.blob), download: name });
    const said = element("p", "", `Predicted ${counted(rows, "row")}: `, link);
    find(".outcome").replaceChildren(said, ...notices.map((text) => element("p", "note", text)));
    link.click();
  }

  entry.addEventListener("change", async (event) => {
    // These change the columns' names.
    if (event.target.tagName === "INPUT") for (const choice of choices) choice.value = "";
    await send();
    entry.scrollIntoView({ block: "nearest" });
  });
  // Of several files, the first that failed is shown, in whatever order they end.
  send().then(() => card.querySelector(".file:has(.problem:not([hidden]))")?.scrollIntoView({ block: "nearest" }));
  return entry;
}

// Sends chosen or dropped files, and saves what comes back. Only a file's kind is sent, not its name.
import { address, counted, element, post, report } from "./common.js";

const ALIASES = { tab: "tsv", ndjson: "jsonl", xlsm: "xlsx" };
const TEXT_FORMATS = ["csv", "tsv", "txt", "json", "jsonl"];
const listed = new Intl.ListFormat("en-GB");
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

// One file with its own options. It is predicted when it is chosen, and again only by its button.
function fileEntry(view, card, file) {
  const entry = card.querySelector("template").content.firstElementChild.cloneNode(true);
  const find = (selector) => entry.querySelector(selector);
  const choices = [...entry.querySelectorAll(".column select")];
  const texts = choices.filter((choice) => choice.name === "text");
  const sheet = find("[name=sheet]");
  const [, stem, suffix = "txt"] = file.name.match(/^(.*?)(?:\.([^.]+))??(?:\.(?:gz|bz2|xz|zst))?$/is);
  const format = ALIASES[suffix.toLowerCase()] ?? suffix.toLowerCase();
  let columns = [];
  let listing = null; // This promise resolves once the lists fit the newest reading options.

  function url(call) {
    const made = address(view, `${call}?format=${format}&page=true`);
    for (const name of ["encoding", "separator"]) {
      const value = find(`[name=${name}]`).value.trim();
      if (value) made.searchParams.set(name, value);
    }
    if (sheet.value) made.searchParams.set("sheet", sheet.value);
    if (find("[name=no_header]").checked) made.searchParams.set("no_header", true);
    if (choices.some((choice) => choice.value)) {
      for (const choice of choices) made.searchParams.append(choice.name, columnOf(choice));
    }
    return made;
  }

  function columnOf(choice) {
    if (choice.value === NO_TEXT) return "";
    return choice.value ? columns[choice.value] : choice.dataset.name;
  }

  // A chosen column stays chosen. Another encoding or header renames it, and it is then known by its place.
  function offerColumns({ columns: names, questions }, samePlaces) {
    const titles = names.map((name) => (Object.hasOwn(questions, name) ? `${name}: ${questions[name]}` : name));
    for (const choice of choices) {
      let chosen = choice.value;
      if (names.includes(columns[chosen])) chosen = names.indexOf(columns[chosen]);
      else if (!samePlaces && chosen !== NO_TEXT) chosen = "";
      choice.replaceChildren(new Option("Automatic", ""), ...titles.map((title, at) => new Option(title, at)));
      if (choice.name === "text" && texts.length > 1) choice.append(new Option("None: leave it empty", NO_TEXT));
      choice.value = chosen;
    }
    columns = names;
  }

  function offerSheets(names) {
    if (sheet.length || names.length < 2) return;
    sheet.append(new Option("Automatic", ""), ...names.map((name) => new Option(name, name)));
    sheet.parentElement.hidden = false;
  }

  // If the file cannot be read with these options, the lists stay as they are and the button gives the reason.
  function listContents(changed) {
    const mine = post(url("columns"), { body: file })
      .then((response) => response.json())
      .then((found) => {
        if (mine !== listing) return;
        offerSheets(found.sheets);
        if (!found.problem) offerColumns(found, changed !== sheet && found.columns.length === columns.length);
      })
      .catch(() => {});
    listing = mine;
  }

  async function predicted() {
    const formats = card.dataset.formats.split(" ");
    if (!formats.includes(format)) throw new Error(`A .${suffix} file cannot be read. Use one of: ${formats.join(", ")}.`);
    if (file.size > card.dataset.limit) {
      throw new Error(`The file is over the limit of ${card.dataset.limit / 1e6} MB. Use lextally predict, which has none.`);
    }
    find("details").hidden = false;
    await listing;
    const response = await post(url("predict"), { body: file });
    return { summary: JSON.parse(response.headers.get("lextally-summary")), blob: await response.blob() };
  }

  async function send() {
    entry.ariaBusy = true;
    URL.revokeObjectURL(find("a")?.href);
    find(".outcome").replaceChildren(element("p", "", `Working on ${file.name}…`));
    report(entry, null);
    const result = await predicted().catch((error) => error);
    entry.ariaBusy = false;
    if (result instanceof Error) {
      find(".outcome").replaceChildren(element("p", "", element("b", "", file.name)));
      if (result.response) find("details").open = true; // The server read the file, so an option may help.
      return report(entry, result);
    }
    const { rows, columns: used, notices, format: written } = result.summary;
    const name = `${stem}-predictions.${written}`;
    const link = Object.assign(element("a", "", name), { href: URL.createObjectURL(result.blob), download: name });
    const from = `${used.length > 1 ? "columns" : "column"} ${listed.format(used.map((column) => `“${column}”`))}`;
    const said = element("p", "", `Predicted ${counted(rows, "row")} from the ${from}: `, link);
    const news = notices.filter((text) => !text.startsWith("Using column")); // The line above has said so.
    find(".outcome").replaceChildren(said, ...news.map((text) => element("p", "note", text)));
    if (notices.some((text) => text.includes("“"))) find("details").open = true; // The notice names a control.
    link.click();
  }

  for (const label of entry.querySelectorAll(".for-text")) label.hidden = !TEXT_FORMATS.includes(format);
  find("details").addEventListener("toggle", () => columns.length || listContents());
  entry.addEventListener("change", ({ target }) => choices.includes(target) || listContents(target));
  find(".primary").addEventListener("click", (event) => event.detail > 1 && event.preventDefault()); // A double click.
  entry.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (entry.ariaBusy === "true") return;
    await send();
    entry.scrollIntoView({ block: "nearest" });
  });
  // The first file that failed is shown, in whatever order the files end.
  send().then(() => card.querySelector(".file:has(.problem:not([hidden]))")?.scrollIntoView({ block: "nearest" }));
  return entry;
}

// Sends a chosen or dropped file, and saves what comes back. Only the file's kind is sent, not its name.
import { address, element, post, report } from "./common.js";

const FORMATS = ["csv", "tsv", "txt", "jsonl", "json", "parquet", "xlsx", "xls", "ods"];
const ALIASES = { tab: "tsv", ndjson: "jsonl", xlsm: "xlsx" };

export function upload(view) {
  const card = view.querySelector(".upload");
  const [picker, outcome] = [card.querySelector("[type=file]"), card.querySelector(".outcome")];
  let newest = 0;
  let failed = null; // Changing an option tries this file again.

  async function predicted(file) {
    const [, stem, suffix = "txt"] = file.name.match(/^(.*?)(?:\.([^.]+))??(?:\.gz)?$/is);
    const format = ALIASES[suffix.toLowerCase()] ?? suffix.toLowerCase();
    if (!FORMATS.includes(format)) throw new Error(`A .${suffix} file cannot be read. Use one of: ${FORMATS.join(", ")}.`);
    if (file.size > card.dataset.limit) {
      throw new Error(`The file is over the limit of ${card.dataset.limit / 1e6} MB. Use lextally predict, which has none.`);
    }
    const url = address(view, `predict?format=${format}`);
    for (const option of card.querySelectorAll(".options input")) {
      const value = option.type === "checkbox" ? option.checked : option.value.trim();
      if (value) url.searchParams.set(option.name, value);
    }
    const response = await post(url, { body: file });
    const summary = JSON.parse(response.headers.get("lextally-summary"));
    return { ...summary, name: `${stem}-predictions.${summary.format}`, blob: await response.blob() };
  }

  async function send(file) {
    const mine = ++newest;
    URL.revokeObjectURL(outcome.querySelector("a")?.href);
    outcome.replaceChildren(element("p", "", `Working on ${file.name}…`));
    report(card, null);
    const result = await predicted(file).catch((error) => error);
    if (mine !== newest) return;
    failed = result instanceof Error ? file : null;
    if (failed) {
      outcome.replaceChildren();
      card.querySelector("details").open ||= / option\b/.test(result.message);
      return report(card, result);
    }
    const link = Object.assign(element("a", "", result.name), { href: URL.createObjectURL(result.blob), download: result.name });
    const rows = `${result.rows.toLocaleString("en")} ${result.rows === 1 ? "row" : "rows"}`;
    outcome.replaceChildren(element("p", "", `Predicted ${rows}: `, link), ...result.notices.map((text) => element("p", "note", text)));
    link.click();
  }

  picker.addEventListener("change", () => {
    if (picker.files[0]) send(picker.files[0]);
    picker.value = ""; // So that choosing the same file again counts as a change.
  });
  card.querySelector(".options").addEventListener("change", () => failed && send(failed));
  view.addEventListener("dragover", (event) => card.classList.toggle("over", event.dataTransfer.types.includes("Files")));
  view.addEventListener("dragleave", () => card.classList.remove("over"));
  view.addEventListener("drop", (event) => {
    card.classList.remove("over");
    if (event.dataTransfer.files[0]) send(event.dataTransfer.files[0]);
  });
}

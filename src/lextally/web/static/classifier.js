// The classifier view.
import { asker, bar, columnsOf, element, offerExamples, percent } from "./common.js";

const MOST_CLASSES = 8;

// As in the reports: three shades, the strongest word darkest. Words that hardly count stay plain.
function marked(pieces) {
  const strongest = pieces.reduce((most, [, weight]) => Math.max(most, Math.abs(weight)), 0);
  const parts = document.createDocumentFragment();
  for (const [text, weight] of pieces) {
    const strength = Math.abs(weight) / strongest;
    const shade = `h${2 + Math.round(3 * strength)}${weight < 0 ? " against" : ""}`;
    parts.append(strength > 0.08 ? Object.assign(element("mark", shade, text), { title: weight.toFixed(2) }) : text);
  }
  return parts;
}

export function classifierView(view) {
  const find = (selector) => view.querySelector(selector);
  const fields = [...view.querySelectorAll("[data-column]")];
  const blank = () => fields.every((field) => !field.value.trim());

  function classRow([label, probability], explained) {
    const row = element("button", "", element("bdi", "", label), bar(probability), element("span", "figure", percent(probability)));
    row.ariaPressed = label === explained;
    row.addEventListener("click", async () => (await refresh(label)) && find(".classes [aria-pressed=true]")?.focus());
    return row;
  }

  function detail(answer, classes) {
    if (blank()) return "With no text, these are the classes’ shares of the training data.";
    if (answer.no_known_words) return "The model knows none of these words, so it gives the training data’s shares.";
    const some = classes > MOST_CLASSES ? `The likeliest ${MOST_CLASSES} of ${classes.toLocaleString("en")} classes. ` : "";
    return `${some}Choose a class to see its words.`;
  }

  const ask = asker(view, "classify/explain", find(".live"), (answer) => {
    // An object would list labels that look like numbers in their own order.
    const classes = Object.entries(answer?.probabilities ?? {}).sort((a, b) => b[1] - a[1]);
    const decided = answer && !blank();
    const verdict = decided ? [answer.prediction || "No label", " ", element("small", "", percent(answer.confidence))] : ["–"];
    find(".verdict").replaceChildren(...verdict);
    find(".detail").textContent = answer ? detail(answer, classes.length) : "";
    find(".classes").replaceChildren(...classes.slice(0, MOST_CLASSES).map((pair) => classRow(pair, decided && answer.label)));
    find(".why").hidden = !decided || answer.no_known_words;
    find(".why .text").replaceChildren(marked(answer?.pieces ?? []));
    find(".why b").textContent = answer?.label;
  });
  const refresh = (label = null) => ask({ text: columnsOf(fields), label });

  for (const field of fields) field.addEventListener("input", () => refresh());
  offerExamples(view, fields[0]);
  fields[0].value ||= find(".examples button")?.value ?? "";
  refresh();
}

// The classifier view.
import { asker, bar, columnsOf, element, labelText, matches, offerExamples, percent, startAndRestore } from "./common.js";

const UNFAMILIAR = 0.05;
const MOST_CLASSES = 200; // Listed at once. The search finds any other.

// As in the reports, there are three shades, and the strongest word is darkest. Words that hardly count stay plain.
function marked(pieces) {
  const strongest = pieces.reduce((most, [, weight]) => Math.max(most, Math.abs(weight)), 0);
  const parts = document.createDocumentFragment();
  for (const [text, weight] of pieces) {
    const share = Math.abs(weight) / strongest;
    const shade = `h${2 + Math.round(3 * share)}${weight < 0 ? " against" : ""}`;
    parts.append(share > 0.08 ? Object.assign(element("mark", shade, text), { title: weight.toFixed(2) }) : text);
  }
  return parts;
}

export function classifierView(view) {
  const find = (selector) => view.querySelector(selector);
  const fields = [...view.querySelectorAll("[data-column]")];
  const thresholds = JSON.parse(find(".answer").dataset.thresholds); // Null unless a row may have several labels.
  const blank = () => fields.every((field) => !field.value.trim());
  const predicted = ([label, probability]) => probability >= thresholds[label];
  let answer = null;

  // An object would list labels that look like numbers in their own order. Predicted labels come first.
  function ranked() {
    const pairs = Object.entries(answer?.probabilities ?? {}).sort((a, b) => b[1] - a[1]);
    return thresholds ? pairs.sort((a, b) => predicted(b) - predicted(a)) : pairs;
  }

  function classRow([label, probability]) {
    const meter = bar(probability);
    const figure = element("span", "figure", percent(probability));
    if (thresholds) {
      meter.style.setProperty("--threshold", percent(thresholds[label]));
      meter.classList.add("with-threshold");
      figure.append(element("small", "", ` (needs ${percent(thresholds[label])})`));
    }
    const row = element("button", "", labelText(label), figure, meter);
    row.ariaPressed = !blank() && label === answer.label;
    row.addEventListener("click", async () => {
      if (!(await refresh(label))) return;
      find(".classes [aria-pressed=true]")?.focus({ preventScroll: true });
      find(".why").scrollIntoView({ block: "nearest" });
    });
    return row;
  }

  function showClasses(scrollTop) {
    const found = ranked().filter(([label]) => matches(label, find(".filter")?.value ?? ""));
    const none = answer && !found.length ? [element("p", "empty", "No class has these words in its name.")] : [];
    find(".classes").replaceChildren(...found.slice(0, MOST_CLASSES).map(classRow), ...none);
    find(".classes").scrollTop = scrollTop;
  }

  function verdict() {
    if (!answer || blank()) return ["–"];
    const labels = thresholds ? ranked().filter(predicted) : [[answer.prediction, answer.confidence]];
    const lines = labels.map(([label, chance]) => element("span", "", labelText(label), " ", element("small", "", percent(chance))));
    return lines.length ? lines : ["No label"];
  }

  function detail() {
    if (!answer) return "";
    if (blank()) return "With no text, these are the classes’ shares of the training data.";
    if (answer.no_known_words) return "The model knows none of these words, so it gives the training data’s shares.";
    const notes = [];
    if ((answer.familiarity ?? 1) < UNFAMILIAR) notes.push("This text is unlike those that the model learned from, so it may belong to no class.");
    if (thresholds) notes.push("A label is predicted once it passes its own threshold.");
    else if (ranked()[0][1] > answer.probabilities[answer.prediction]) notes.push("The model’s thresholds favour this class over a likelier one.");
    return [...notes, "Choose a class to see its words."].join(" ");
  }

  const ask = asker(view, "classify/explain", find(".live"), (given, chosen) => {
    answer = given;
    find(".verdict").replaceChildren(...verdict());
    find(".detail").textContent = detail();
    showClasses(chosen === null ? 0 : find(".classes").scrollTop);
    find(".why").hidden = !answer || blank() || answer.no_known_words;
    find(".why .text").replaceChildren(marked(answer?.pieces ?? []));
    find(".why b").replaceChildren(labelText(answer?.label ?? ""));
  });
  const refresh = (label = null) => ask({ text: columnsOf(fields), label }, label);

  for (const field of fields) field.addEventListener("input", () => refresh());
  find(".filter")?.addEventListener("input", () => showClasses(0));
  offerExamples(view, fields[0]);
  fields[0].value ||= find(".examples button")?.value ?? "";
  startAndRestore(refresh);
}

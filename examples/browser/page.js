// This page runs two exported models with onnxruntime-web. The keyboard is lextally's own typing view.
import { asker, bar, element, labelText, percent } from "./common.js";
import * as ort from "./ort.wasm.bundle.min.mjs";
import { typingView } from "./typing.js";

const UNFAMILIAR = 0.05;
const CLASSES_SHOWN = 5;

// A graph takes a text in UTF-8 and NFC, ended by a zero byte.
function encode(text) {
  const bytes = new TextEncoder().encode(`${text.replaceAll("\0", " ").normalize("NFC")}\0`);
  return new ort.Tensor("uint8", bytes, [bytes.length]);
}

// Earlier messages go before the text, where the model's cache of recent words sees them.
async function suggest(session, { text, learned }) {
  const { words, replaces } = await session.run({ text: encode(`${learned}\n${text}`) });
  return { suggestions: words.data.map((word) => ({ word })), replaces: asTyped(text, Number(replaces.data[0])) };
}

// The graph counts characters in NFC, but an accent may have been typed as a character of its own.
function asTyped(text, replaces) {
  const characters = [...text];
  const composed = (count) => [...characters.slice(-count).join("").normalize("NFC")].length;
  let count = replaces;
  while (count && count < characters.length && composed(count + 1) <= replaces) count++;
  return count;
}

function classifierView(view, session, classes) {
  const find = (selector) => view.querySelector(selector);
  const fields = session.inputNames.map((name) => Object.assign(element("textarea", ""), { name, rows: 3, dir: "auto" }));
  find(".fields").append(...fields.map((field) => element("label", "", element("span", "", field.name), field)));

  function show(answer) {
    const ranked = answer ? classes.map((name, at) => [name, answer.probabilities.data[at]]).sort((a, b) => b[1] - a[1]) : [];
    const line = ([name, chance]) => element("div", "line", labelText(name), bar(chance), element("span", "figure", percent(chance)));
    find(".verdict").textContent = answer ? verdict(answer) : "–";
    find(".detail").textContent = answer?.familiarity?.data[0] < UNFAMILIAR ? "This text is unlike those that the model learned from." : "";
    find(".likeliest").replaceChildren(...ranked.slice(0, CLASSES_SHOWN).map(line));
  }

  // A model that gives several labels to a text has the mask `chosen` in place of `label`.
  const verdict = ({ label, chosen }) => label?.data[0] ?? (classes.filter((_, at) => chosen.data[at]).join(", ") || "No label");
  const send = (texts) => session.run(Object.fromEntries(texts.map((text, at) => [fields[at].name, encode(text)])));
  const ask = asker(view, null, view, show, { send });
  const refresh = () => ask(fields.some(({ value }) => value.trim()) ? fields.map(({ value }) => value) : null);
  view.addEventListener("input", refresh);
  refresh();
}

const status = document.querySelector("#status");
try {
  const keyboard = await ort.InferenceSession.create("keyboard.onnx");
  const classifier = await ort.InferenceSession.create("classifier.onnx");
  const classes = await (await fetch("classes.json")).json();
  typingView(document.querySelector(".nextword"), (request) => suggest(keyboard, request));
  classifierView(document.querySelector(".classifier"), classifier, classes);
  document.querySelector("main").hidden = false;
  status.textContent = "Both models run in this tab. What you type never leaves it, and you can go offline.";
} catch (error) {
  Object.assign(status, { className: "problem", textContent: `The models could not be loaded: ${error.message}` });
}

// The typing view. Finished messages live in this page alone, and go along with each request.
import { asker, element, offerExamples } from "./common.js";

const TAIL = 2000; // More than the model reads.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]$/u;
const CLOSING = /^[.,!?;:]$/;
const length = (text) => [...text].length;

export function typingView(view) {
  const find = (selector) => view.querySelector(selector);
  const box = find("textarea");
  const buttons = [...view.querySelectorAll(".suggestions button")];
  let offer = null;
  let chosen = 0; // The suggestion that Tab accepts, or -1 once Escape has freed that key.
  let asked = {};
  let messages = [];
  let spaceAt = -1; // Where the cursor was left after a space that came with a suggestion.
  let composing = false;
  const tally = { saved: 0, written: 0, length: 0 };

  const before = () => box.value.slice(0, box.selectionStart);
  const ask = asker(view, "suggest", view, (answer) => {
    offer = answer;
    draw();
  });

  function draw() {
    buttons.forEach((button, at) => {
      button.textContent = offer?.suggestions[at]?.word ?? "";
      button.disabled = !button.textContent;
      button.ariaCurrent = at === chosen && !button.disabled ? "true" : null;
    });
  }

  function refresh() {
    const body = { text: before().slice(-TAIL), learned: messages.join("\n").slice(-find(".learned").dataset.limit) };
    if (body.text === asked.text && body.learned === asked.learned && offer) return;
    chosen = 0;
    asked = { ...body, shown: ask(body) };
  }

  function count(saved = 0) {
    tally.written += Math.max(length(box.value) - tally.length, 0);
    tally.length = length(box.value);
    tally.saved += saved;
    find(".saved").textContent = tally.saved.toLocaleString("en");
    find(".share").textContent = `${Math.round((100 * tally.saved) / Math.max(tally.written, 1))}%`;
    find(".finish").disabled = !box.value.trim();
  }

  function replace(start, end, text) {
    box.focus();
    box.setSelectionRange(start, end);
    // The old command is the only edit that the browser's undo knows of.
    if (!document.execCommand("insertText", false, text)) box.setRangeText(text, start, end, "end");
  }

  // How much to replace must come from the answer for the text as it now stands, so this waits for that answer.
  async function accept(clicked) {
    if (composing) box.blur(); // Phone keyboards compose every word. This ends the composition.
    refresh();
    if (!(await asked.shown) || !offer) return;
    const word = clicked ?? offer.suggestions[chosen]?.word;
    if (!word) return;
    const typed = offer.replaces ? [...before().slice(-TAIL)].slice(-offer.replaces).join("") : "";
    const gap = !typed && /[.,!?;:]$/.test(before()) && !UNSPACED.test(word) ? " " : "";
    const space = UNSPACED.test(word) ? "" : " ";
    const rest = box.value.slice(box.selectionEnd).match(typed && space ? /^[\p{L}\p{M}\p{N}]* ?/u : /^ ?/)[0];
    replace(box.selectionStart - typed.length, box.selectionEnd + rest.length, gap + word + space);
    spaceAt = space ? box.selectionStart : -1;
    count(Math.max(length(gap + word + space) - length(typed + rest) - 1, 0));
    refresh();
  }

  function remember(all) {
    messages = all;
    find(".learned ul").replaceChildren(...messages.toReversed().map((text) => element("li", "", text)));
    find(".learned .empty").hidden = messages.length > 0;
    find(".forget").hidden = !messages.length;
    box.focus();
    count();
    refresh();
  }

  function finish() {
    const text = box.value.trim();
    box.value = "";
    remember(text ? [...messages, text] : messages);
  }

  box.addEventListener("keydown", (event) => {
    // 229 is how Safari marks the key that ends a composition.
    if (event.isComposing || event.keyCode === 229) return;
    if (event.shiftKey || event.ctrlKey || event.altKey || event.metaKey) return;
    const offered = offer?.suggestions.length;
    if (event.key === "Tab" && offered && chosen >= 0) accept();
    else if (event.key === "ArrowDown" && offered && box.selectionStart === box.value.length) chosen = (chosen + 1) % offered;
    else if (event.key === "Escape") chosen = -1;
    else if (event.key === "Enter") finish();
    else return;
    event.preventDefault();
    draw();
  });
  box.addEventListener("beforeinput", (event) => {
    const afterSpace = spaceAt === box.selectionStart && before().endsWith(" ");
    spaceAt = -1;
    if (afterSpace && event.inputType === "insertText" && CLOSING.test(event.data)) {
      box.setSelectionRange(box.selectionStart - 1, box.selectionEnd); // The mark takes the space's place.
    }
  });
  box.addEventListener("input", () => {
    count();
    refresh();
  });
  box.addEventListener("compositionstart", () => (composing = true));
  box.addEventListener("compositionend", () => (composing = false));
  document.addEventListener("selectionchange", () => document.activeElement === box && refresh());
  for (const button of buttons) {
    button.addEventListener("mousedown", (event) => event.preventDefault()); // Keeps a phone's keyboard open.
    button.addEventListener("click", () => accept(button.textContent));
  }
  find(".finish").addEventListener("click", finish);
  find(".forget").addEventListener("click", () => remember([]));
  offerExamples(view, box);
  refresh();
}

// The typing view: it joins the box and the server to the rules of editing.js. The draft and the finished messages live
// in this tab's session storage, so they outlast a reload. Finished messages go along with each request.
import { asker, element } from "./common.js";
import { PASTED, TYPED, accepting, applied, changeTo, fitting, keystrokes, newDraft, offerFor, typing } from "./editing.js";

const TAIL = 2000; // More than the model reads.
const DOUBLE_TAP_MS = 400;
const UNDO_DEPTH = 500;
const TYPING_INPUT = /^insert(Text|CompositionText|LineBreak|Paragraph)$/;

export function typingView(view) {
  const find = (selector) => view.querySelector(selector);
  const box = find("textarea");
  const buttons = [...view.querySelectorAll(".suggestions button")];
  const storageKey = `lextally typing ${view.dataset.model}`;
  const stored = readStored(storageKey);

  let draft = stored?.draft ?? newDraft(box.value);
  let messages = stored?.messages ?? []; // Each has its `text`, and its keystrokes: `all` and `saved`.
  let earlierDrafts = []; // The browser's undo brings back a text. Its notes come from here.
  let offer = null;
  let asked = null;
  let chosen = 0; // The suggestion that Tab accepts, or null once Escape has freed that key.
  let composing = false;
  let editing = false; // True while this script, and not the writer, changes the box.
  let lastTap = -Infinity;

  const before = () => box.value.slice(0, box.selectionStart);
  // Accepting would overwrite a selection, so nothing is offered for one.
  const offered = () => (box.selectionStart === box.selectionEnd ? fitting(offer, before()) : []);

  const ask = asker(view, "suggest", view, showOffer, { late: true });
  function showOffer(answer, askedFor) {
    const marked = offered()[chosen];
    offer = answer && offerFor(askedFor, answer);
    if (chosen) chosen = Math.max(offered().indexOf(marked), 0);
    draw();
  }

  function draw() {
    const words = offered();
    buttons.forEach((button, at) => {
      button.textContent = words[at] ?? "";
      button.disabled = at >= words.length;
      button.ariaCurrent = at === chosen && !button.disabled ? "true" : null;
    });
  }

  function refresh() {
    const learned = messages.map(({ text }) => text).join("\n").slice(-find(".learned").dataset.limit);
    if (asked?.before !== before() || asked.learned !== learned) {
      asked = { before: before(), learned };
      chosen = 0;
      ask({ text: asked.before.slice(-TAIL), learned }, asked.before);
    }
    draw();
  }

  function update(next) {
    earlierDrafts = [...earlierDrafts.slice(-UNDO_DEPTH), draft];
    draft = next;
    const counts = [...messages, keystrokes(draft)];
    const [saved, all] = ["saved", "all"].map((name) => counts.reduce((sum, count) => sum + count[name], 0));
    find(".saved").textContent = saved.toLocaleString("en");
    find(".share").textContent = `${Math.round((100 * saved) / Math.max(all, 1))}%`;
    find(".finish").disabled = !draft.text.trim();
    writeStored(storageKey, { draft, messages });
    refresh();
  }

  function edit(change) {
    editing = true;
    box.focus();
    box.setSelectionRange(change.start, change.end);
    // The old command is the only edit that the browser's undo knows of.
    if (!document.execCommand("insertText", false, change.insert)) {
      box.setRangeText(change.insert, change.start, change.end, "end");
    }
    editing = false;
    update(applied(draft, change));
  }

  // Only a word on show is accepted, and at once, so no later key or reply can come between.
  function accept(word) {
    if (composing) box.blur(); // Phone keyboards compose every word. This ends the composition.
    if (offered().includes(word)) edit(accepting(draft, offer.start, box.selectionStart, word));
  }

  function showMessages() {
    find(".learned ul").replaceChildren(...messages.toReversed().map(({ text }) => element("li", "", text)));
    find(".learned .empty").hidden = messages.length > 0;
    find(".forget").hidden = !messages.length;
  }

  function finish() {
    if (!draft.text.trim()) return;
    messages = [...messages, { text: draft.text.trim(), ...keystrokes(draft) }];
    showMessages();
    box.value = "";
    box.focus();
    update(newDraft());
  }

  box.addEventListener("keydown", (event) => {
    // 229 is how Safari marks the key that ends a composition.
    if (event.isComposing || event.keyCode === 229) return;
    if (event.shiftKey || event.ctrlKey || event.altKey || event.metaKey) return;
    const words = offered();
    const atEnd = box.selectionStart === box.value.length;
    if (event.key === "Tab" && chosen !== null) accept(words[chosen]); // With nothing on offer, the cursor stays.
    else if (event.key === "ArrowDown" && atEnd && words.length) chosen = ((chosen ?? -1) + 1) % words.length;
    else if (event.key === "ArrowUp" && chosen > 0) chosen--;
    else if (event.key === "Escape") chosen = null;
    else if (event.key === "Enter") finish();
    else return;
    event.preventDefault();
    draw();
  });
  box.addEventListener("beforeinput", (event) => {
    if (editing || event.inputType !== "insertText" || box.selectionStart !== box.selectionEnd) return;
    const change = typing(draft, box.selectionStart, event.data ?? "");
    if (!change) return;
    event.preventDefault();
    edit(change);
  });
  box.addEventListener("input", (event) => {
    if (editing) return;
    const undoing = event.inputType?.startsWith("history");
    if (undoing) box.selectionStart = box.selectionEnd; // Undo selects what it brings back, and the next key would erase it.
    const earlier = undoing && earlierDrafts.findLast(({ text }) => text === box.value);
    const origin = TYPING_INPUT.test(event.inputType) ? TYPED : PASTED;
    update(earlier || applied(draft, changeTo(draft, box.value, box.selectionEnd, origin)));
  });
  box.addEventListener("compositionstart", () => (composing = true));
  box.addEventListener("compositionend", () => (composing = false));
  document.addEventListener("selectionchange", () => document.activeElement === box && refresh());

  // No tap among the suggestions takes the cursor from the box, which would close a phone's keyboard.
  find(".suggestions").addEventListener("mousedown", (event) => event.preventDefault());
  for (const button of buttons) {
    button.addEventListener("click", (event) => {
      if (event.timeStamp - lastTap < DOUBLE_TAP_MS) return;
      lastTap = event.timeStamp;
      accept(button.textContent);
    });
  }
  for (const button of view.querySelectorAll(".examples button")) {
    const { text, notes } = newDraft(button.value);
    button.addEventListener("click", () => edit({ start: 0, end: draft.text.length, insert: text, notes }));
  }
  find(".finish").addEventListener("click", finish);
  find(".forget").addEventListener("click", () => {
    messages = [];
    showMessages();
    box.focus();
    update(draft);
  });

  box.value = draft.text;
  showMessages();
  update(draft);
}

// A browser may refuse storage, or run out of it. Typing goes on all the same.
function readStored(key) {
  try {
    return JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}

function writeStored(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {}
}

// The typing view joins the box and the server to the rules of editing.js. The draft and the finished messages live
// in this tab's session storage, so they outlast a reload. Finished messages go along with each request.
import { asker, element } from "./common.js";
import * as rules from "./editing.js";

const TAIL = 2000; // This is more than the model reads.
const [DOUBLE_TAP_MS, DOUBLE_TAP_PIXELS] = [400, 40];
const UNDO_DEPTH = 500;
const TYPING_INPUT = /^insert(Text|CompositionText|LineBreak|Paragraph)$/;

// A page that runs the model itself passes `send`, which answers a request as the server's `suggest` would.
export function typingView(view, send) {
  const find = (selector) => view.querySelector(selector);
  const box = find("textarea");
  const buttons = [...view.querySelectorAll(".suggestions button")];
  const storageKey = `lextally typing ${view.dataset.model}`;
  const stored = readStored(storageKey);

  let draft = { ...rules.newDraft(box.value), ...stored?.draft };
  let messages = stored?.messages ?? []; // Each has its `text`, and its keystrokes: `all` and `saved`.
  let earlierDrafts = []; // The browser's undo brings back a text. Its notes come from here.
  let offer = null;
  let asked = null;
  let chosen = 0; // Tab accepts this suggestion. It is null once Escape has freed that key.
  let composing = false;
  let editing = false; // This is true while this script, and not the writer, changes the box.
  let lastTap = null;

  const question = () => rules.question(draft, box.selectionStart);
  // Accepting would overwrite a selection, so nothing is offered for one.
  const offered = () => (box.selectionStart === box.selectionEnd ? rules.fitting(offer, question()) : []);

  const ask = asker(view, "suggest", view, showOffer, { late: true, send });
  function showOffer(answer, askedFor) {
    const marked = offered()[chosen];
    offer = answer && rules.offerFor(askedFor, answer);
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
    if (draft.seam?.end !== box.selectionStart) draft = { ...draft, seam: null };
    if (asked?.text !== question() || asked.learned !== learned) {
      asked = { text: question(), learned };
      chosen = 0;
      ask({ text: asked.text.slice(-TAIL), learned }, asked.text);
    }
    draw();
  }

  function update(next) {
    earlierDrafts = [...earlierDrafts.slice(-UNDO_DEPTH), draft];
    draft = next;
    const counts = [...messages, rules.keystrokes(draft)];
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
    if (!document.execCommand(change.insert ? "insertText" : "delete", false, change.insert)) {
      box.setRangeText(change.insert, change.start, change.end, "end");
    }
    box.setSelectionRange(rules.cursorAfter(change), rules.cursorAfter(change));
    editing = false;
    scrollToCursor(box);
    update(rules.applied(draft, change));
  }

  function replaceAll(insert) {
    edit({ start: 0, end: draft.text.length, insert, notes: rules.newDraft(insert).notes });
  }

  // An edit would break off what an input method is composing, so the space waits until that is done.
  function respace() {
    const change = !composing && rules.respacing(draft);
    if (change) edit(change);
  }

  // Only a word on show is accepted, and at once, so no later key or reply can come between.
  function accept(word) {
    if (composing) box.blur(); // Phone keyboards compose every word. This ends the composition.
    if (offered().includes(word)) edit(rules.accepting(draft, box.selectionStart, offer, word));
  }

  function choose(step, count) {
    chosen = ((chosen ?? -1) + step + count) % count;
    update({ ...draft, arrows: draft.arrows + 1 });
  }

  function showMessages() {
    find(".learned ul").replaceChildren(...messages.toReversed().map(({ text }) => element("li", "", text)));
    find(".learned .empty").hidden = messages.length > 0;
    find(".forget").hidden = !messages.length;
  }

  function keepMessage() {
    messages = [...messages, { text: draft.text.trim(), ...rules.keystrokes(draft) }];
    showMessages();
  }

  function finish() {
    if (!draft.text.trim()) return;
    if (composing) box.blur();
    draft = { ...draft, finished: true };
    keepMessage();
    replaceAll("");
  }

  // Undoing the end of a message takes it off the list and back into the box. Redoing that puts it back.
  function followHistory(inputType) {
    box.selectionStart = box.selectionEnd; // Undo selects what it brings back, and the next key would erase it.
    const earlier = earlierDrafts.findLast(({ text }) => text === box.value);
    if (inputType === "historyRedo" && draft.finished && !box.value) keepMessage();
    if (inputType === "historyUndo" && earlier?.finished && messages.at(-1)?.text === earlier.text.trim()) {
      messages = messages.slice(0, -1);
      showMessages();
    }
    return earlier;
  }

  box.addEventListener("keydown", (event) => {
    // 229 is how Safari marks the key that ends a composition.
    if (event.isComposing || event.keyCode === 229) return;
    if (event.shiftKey || event.ctrlKey || event.altKey || event.metaKey) return;
    const words = offered();
    const choosing = box.selectionStart === box.value.length && words.length > 0;
    if (event.key === "Tab" && chosen !== null) accept(words[chosen]); // With nothing on offer, the cursor stays.
    else if (event.key === "ArrowDown" && choosing) choose(1, words.length);
    else if (event.key === "ArrowUp" && choosing && chosen !== null) choose(-1, words.length);
    else if (event.key === "Escape") chosen = null;
    else if (event.key === "Enter") finish();
    else return;
    event.preventDefault();
    draw();
  });
  box.addEventListener("input", (event) => {
    if (editing) return;
    const undoing = event.inputType?.startsWith("history");
    const earlier = undoing && followHistory(event.inputType);
    const origin = TYPING_INPUT.test(event.inputType) ? rules.TYPED : rules.PASTED;
    update(earlier || rules.applied(draft, rules.changeTo(draft, box.value, box.selectionEnd, origin)));
    if (!undoing) respace();
  });
  box.addEventListener("compositionstart", () => (composing = true));
  box.addEventListener("compositionend", () => {
    composing = false;
    setTimeout(respace); // By then, the next syllable may be under way.
  });
  document.addEventListener("selectionchange", () => document.activeElement === box && refresh());

  // No tap among the suggestions takes the cursor from the box, which would close a phone's keyboard.
  find(".suggestions").addEventListener("mousedown", (event) => event.preventDefault());
  for (const button of buttons) {
    button.addEventListener("click", (event) => {
      lastTap = event;
      accept(button.textContent);
    });
  }
  // The second tap of a double tap does nothing, whatever has moved under the finger since the first.
  function ignoreSecondTap(event) {
    if (!lastTap || event.timeStamp - lastTap.timeStamp > DOUBLE_TAP_MS) return;
    if (Math.hypot(event.clientX - lastTap.clientX, event.clientY - lastTap.clientY) > DOUBLE_TAP_PIXELS) return;
    event.preventDefault();
    event.stopPropagation();
  }
  for (const type of ["mousedown", "click"]) view.addEventListener(type, ignoreSecondTap, { capture: true });
  for (const button of view.querySelectorAll(".examples button")) {
    button.addEventListener("click", () => replaceAll(button.value));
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

// A browser scrolls only for the writer's own keys. A copy that holds the text up to the cursor gives its height.
function scrollToCursor(box) {
  if (box.scrollHeight <= box.clientHeight) return;
  const copy = Object.assign(box.cloneNode(), { value: box.value.slice(0, box.selectionEnd) });
  Object.assign(copy.style, { position: "absolute", width: `${box.offsetWidth}px`, height: 0, minHeight: 0 });
  box.after(copy);
  const bottom = copy.scrollHeight;
  copy.remove();
  if (bottom > box.scrollTop + box.clientHeight || bottom < box.scrollTop) box.scrollTop = bottom - box.clientHeight;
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

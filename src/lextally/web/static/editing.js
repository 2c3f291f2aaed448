// The typing view's editing rules, as pure functions. Nothing here knows of the page or the network.
//
// A draft is its `text`, a note on each UTF-16 unit of it, and `spaceAt`: the place just after a space that came with
// a suggestion, until the next edit. A note has the unit's `origin`, from which keystrokes are counted, and `opens` if
// it has been the start of a word, so that "big|shop" can be told from "tom|orow".
//
// An edit puts `insert` in place of the text from `start` to `end`, and leaves the cursor after it.

export const [TYPED, SAVED, PASTED] = ["typed", "saved", "pasted"];

const LETTER = String.raw`[\p{L}\p{M}\p{N}]`;
const UNSPACED_LETTER = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]`;
const ENDS_UNSPACED = new RegExp(`${UNSPACED_LETTER}$`, "u");
const STARTS_WORD = new RegExp(`^${LETTER}`, "u");
const ENDS_IN_WORD = new RegExp(`${LETTER}['’]?$`, "u");
const REST_OF_WORD = new RegExp(`^(?:['’]?[${LETTER}--${UNSPACED_LETTER}])*`, "v");
const CLINGS = /^[.,!?;:…)\]}”’»%'\/-]/; // Marks that follow a word with no space.
const ENDS_PHRASE = /[,!?;…)\]}”»%]$/; // Marks after which a word needs a space.
const MAY_END_PHRASE = /[.:]$/; // These also stand inside addresses and times.
const STANDS_ALONE = /(?:\s[&+=–—-]|\p{Extended_Pictographic}[\p{Emoji_Modifier}\ufe0f]?)$/u; // As in "cats & dogs".

const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").replaceAll("’", "'").toLowerCase();
const inQuotes = (before) => before.split('"').length % 2 === 0;
const clings = (before, next) => CLINGS.test(next) || (next.startsWith('"') && inQuotes(before));
const notesFor = (text, origin) => Array.from({ length: text.length }, () => ({ origin }));

export const newDraft = (text = "") => ({ text, notes: notesFor(text, PASTED), spaceAt: null });

export function applied(draft, { start, end, insert, notes, spaced = false }) {
  const after = draft.notes.slice(end);
  if (STARTS_WORD.test(draft.text.slice(end)) && !ENDS_IN_WORD.test(draft.text.slice(Math.max(end - 3, 0), end))) {
    after[0] = { ...after[0], opens: true };
  }
  return {
    text: draft.text.slice(0, start) + insert + draft.text.slice(end),
    notes: [...draft.notes.slice(0, start), ...notes, ...after],
    spaceAt: spaced ? start + insert.length : null,
  };
}

// The edit that the browser made, found from the text and the cursor that it left.
export function changeTo(draft, text, cursor, origin) {
  const old = draft.text;
  let tail = 0;
  while (tail < Math.min(old.length, text.length - cursor) && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  let start = 0;
  while (start < Math.min(old.length, text.length) - tail && old[start] === text[start]) start++;
  const insert = text.slice(start, text.length - tail);
  return { start, end: old.length - tail, insert, notes: notesFor(insert, origin) };
}

// The edit for a key typed just after a suggestion's space, or null if the key needs no help.
export function typing(draft, cursor, key) {
  if (draft.spaceAt !== cursor) return null;
  const start = cursor - 1;
  if (key !== " " && !clings(draft.text.slice(0, start), key)) return null;
  const partsTwoWords = key !== " " && /^\S/.test(draft.text.slice(cursor));
  return { start, end: partsTwoWords ? start : cursor, insert: key, notes: notesFor(key, TYPED) };
}

// What the server offered for the text `before` the cursor. Its `replaces` counts code points.
export function offerFor(before, { suggestions, replaces }) {
  const prefix = replaces ? [...before].slice(-replaces).join("") : "";
  const words = suggestions.map(({ word }) => word);
  const continuation = suggestions[0]?.continuation;
  if (continuation) {
    const space = ENDS_UNSPACED.test(words[0]) ? "" : " ";
    words.splice(2, 1, words[0] + space + continuation); // The whole phrase takes the third place.
  }
  return { before, start: before.length - prefix.length, words };
}

// The words of an offer that still fit. A fast typist is ahead of the server, and has typed more of the word since.
export function fitting(offer, before) {
  if (!offer || !before.startsWith(offer.before)) return [];
  if (before === offer.before) return offer.words;
  const typed = before.slice(offer.start);
  const inSameCase = (word) => (/^\p{Lu}/u.test(typed) ? word.replace(/^./u, (first) => first.toUpperCase()) : word);
  return offer.words.filter((word) => fold(word).startsWith(fold(typed))).map(inSameCase);
}

// The edit that puts a word in place of the one being typed from `start` to the cursor.
export function accepting(draft, start, cursor, word) {
  const before = draft.text.slice(0, start);
  const spacedScript = !ENDS_UNSPACED.test(word);
  let end = start < cursor ? endOfWord(draft, start, cursor, word) : cursor;
  const next = draft.text.slice(end);
  const gap = spacedScript && needsGap(before, start < cursor) ? " " : "";
  const spaced = spacedScript && !clings(before, next) && !next.startsWith("\n");
  if (spaced && next.startsWith(" ")) end++; // The space that is there will do.
  const insert = gap + word + (spaced ? " " : "");

  // Of what is new, one character stands for the key that accepted it.
  const kept = draft.notes.slice(start, end).slice(0, insert.length).map(({ origin }) => ({ origin }));
  const added = [...insert.slice(kept.length)].flatMap((character, at) => notesFor(character, at ? SAVED : TYPED));
  return { start, end, insert, notes: [...kept, ...added], spaced };
}

// A cursor inside a word replaces all of it. A word that the typing has only run up against is left alone.
function endOfWord(draft, start, cursor, word) {
  const spelt = start + word.length; // As in "beau|-frère", where the rest is more than one word.
  const matches = spelt > cursor && fold(draft.text.slice(start, spelt)) === fold(word);
  let end = matches ? spelt : cursor;
  end += draft.text.slice(end).match(REST_OF_WORD)[0].length;
  const nextWord = draft.notes.slice(cursor, end).findIndex((note) => note.opens);
  return nextWord < 0 ? end : cursor + nextWord;
}

function needsGap(before, begun) {
  if (ENDS_PHRASE.test(before) || (before.endsWith('"') && !inQuotes(before))) return true;
  return !begun && (MAY_END_PHRASE.test(before) || STANDS_ALONE.test(before));
}

// The keys that the draft would have taken without suggestions, and how many of them were saved.
export function keystrokes(draft) {
  const count = { all: 0, saved: 0 };
  let at = 0;
  for (const character of draft.text) {
    const { origin } = draft.notes[at];
    if (origin !== PASTED) count.all++;
    if (origin === SAVED) count.saved++;
    at += character.length;
  }
  return count;
}

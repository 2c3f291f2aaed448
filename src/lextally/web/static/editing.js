// These pure functions are the typing view's editing rules. Nothing here knows of the page or the network.
//
// Every edit is decided here, from the text on both sides of the cursor. A model only supplies words: `question` gives
// it the text with the spaces that a next word would bring, so it spells each word for the place where it will stand.
//
// A draft is its `text`, a note on each UTF-16 unit of it, its `seam` and a count of the `arrows` pressed to choose.
// A note has the unit's `origin`, from which keystrokes are counted. Once an edit has ended at a unit, `opens` says
// whether a word started there, so that "big|shop" can be told from "L|ondon".
//
// The seam runs from the end of the last accepted word to the cursor. Whether it is `spaced` is decided anew at each
// key until a space is typed, since "-5" and "-known", or "'so" and "'s", start alike. Some marks are written both
// ways, as in "fun :)" and "fun:)". Those get no space if the writer `typesSpaces`, having done so at the last seam.
//
// An edit puts `insert` in place of the text from `start` to `end`. The cursor goes after it, or to its seam's end.

export const [TYPED, SAVED, PASTED] = ["typed", "saved", "pasted"];

const LETTER = String.raw`[\p{L}\p{M}\p{N}]`;
const UNSPACED_LETTER = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]`;
const INNER_MARK = "['’‘·‧״׳\u0387\u055a-\u055c\u055e\u055f]";
const STARTS_UNSPACED = new RegExp(`^${UNSPACED_LETTER}`, "u");
const ENDS_UNSPACED = new RegExp(`${UNSPACED_LETTER}$`, "u");
const ENDS_IN_WORD = new RegExp(`${LETTER}${INNER_MARK}?$`, "u");
const REST_OF_WORD = new RegExp(`^(?:${INNER_MARK}?[${LETTER}--${UNSPACED_LETTER}])*`, "v");

// These follow a word with no space between them.
const CLOSING = /^(?:[\s.,!?;:…)\]}”’»%\/′″°®™،؛؟।]|["'*][\s.,!?;:)])/;
const JOINING = /^(?:[-–—&+=]+\p{L}|'(?:s|t|d|m|ll|re|ve)(?!\p{L})|\(e?s\))/iu; // As in "well-known" and "word(s)".
const GOES_ON_NUMBER = /^[-–.,:]\d/;
// These only look as if they closed a phrase.
const SMILEY_OR_FRACTION = /^(?:[:;]['-]?(?:[()]|[DPp\/](?![\p{L}\/]))|\.\d)/u;
const EITHER_WAY = /^(?:[-–](?![\d\s])|—(?!\d)|[.:;<>]|\([:;\s])/;

// A next word is parted from these. An initial, an ellipsis or a smiley runs on: "U.S.", "well...no", ":D".
const ENDS_PHRASE = /(?:[,!?)\]}”»%،؛؟।]|\S[:;]|(?<!\.|(?<![\p{L}\p{N}'’])\p{L})\.)$/u;
const STANDS_ALONE = /(?:\s[&+–—-]|\p{Extended_Pictographic}[\p{Emoji_Modifier}\ufe0f]?)$/u; // As in "cats & dogs".

const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").replaceAll("’", "'").toLowerCase();
const notesFor = (text, origin) => Array.from({ length: text.length }, () => ({ origin }));
const restOfWord = (text, at) => text.slice(at).match(REST_OF_WORD)[0];
const endsInWord = (text) => ENDS_IN_WORD.test(text.slice(-3));

// A quotation or an *aside* is open if its mark stands before a word and no later one closes it. A mark after a word,
// as in 27" or the users' list, opens nothing, and nor do the '60s.
function isOpen(before, mark) {
  if (!mark || !`"'*`.includes(mark)) return false;
  const unclosed = `(?<![\\p{L}\\p{N}])[${mark}](?![\\s,!?;:)])(?:[^${mark}]|[${mark}](?=\\p{L}))*$`;
  return new RegExp(unclosed, "u").test(before.replace(/'\d\ds?\b/g, ""));
}

// This tells whether the text `after` follows the word that ends `before` with no space.
function clings(before, after) {
  if (/[\d-]\p{L}*$/u.test(before.slice(-20)) && GOES_ON_NUMBER.test(after)) return true; // "10:30", "6-foot-2"
  return (CLOSING.test(after) && !SMILEY_OR_FRACTION.test(after)) || JOINING.test(after) || isOpen(before, after[0]);
}

// This tells whether a word of which no letter was typed needs a space before it.
function needsGap(before, word) {
  const end = before.slice(-8);
  if (STARTS_UNSPACED.test(word) || (/\d[.,:]$|[-+]$/.test(end) && /^\d/.test(word))) return false;
  if (/\S["*]$/.test(end)) return isOpen(before.slice(0, -1), end.at(-1));
  return ENDS_PHRASE.test(end) || STANDS_ALONE.test(end);
}

export const newDraft = (text = "") => ({ text, notes: notesFor(text, PASTED), seam: null, arrows: 0 });
export const cursorAfter = (edit) => edit.seam?.end ?? edit.start + edit.insert.length;

// The keys that were typed since the accepted word start here.
const typedFrom = (seam) => seam.start + (seam.spaced ? 1 : 0);

// This tells whether the text from `start` to `end` is the end of a seam whose space is still undecided.
const inSeam = ({ text, seam }, start, end) =>
  seam?.end === end && start >= typedFrom(seam) && !/\s/.test(text.slice(typedFrom(seam), end));

function spaceAtSeam(draft, before, typed) {
  return clings(before, typed) || (draft.typesSpaces && EITHER_WAY.test(typed)) ? "" : " ";
}

export function applied(draft, edit) {
  const { start, end, insert, notes } = edit;
  const text = draft.text.slice(0, start) + insert + draft.text.slice(end);
  const after = draft.notes.slice(end);
  if (after.length) {
    const parted = insert !== "" && !endsInWord(text.slice(0, start + insert.length));
    after[0] = { ...after[0], opens: parted || (after[0].opens ?? !endsInWord(draft.text.slice(0, end))) };
  }
  const grown = insert && inSeam(draft, start, end) ? { ...draft.seam, end: start + insert.length } : null;
  // What follows an accepted word shows whether the writer leaves its space to the suggestion.
  const next = grown && draft.seam.spaced && start === typedFrom(draft.seam) ? insert[0] : "";
  return {
    text,
    notes: [...draft.notes.slice(0, start), ...notes, ...after],
    seam: edit.seam ?? grown,
    typesSpaces: next === " " || (draft.typesSpaces && !endsInWord(next)),
    arrows: text ? draft.arrows : 0,
  };
}

// This finds the edit that the browser made from the text and the cursor that it left.
export function changeTo(draft, text, cursor, origin) {
  const old = draft.text;
  let tail = 0;
  while (tail < Math.min(old.length, text.length - cursor) && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  let start = 0;
  while (start < Math.min(old.length, text.length) - tail && old[start] === text[start]) start++;
  const insert = text.slice(start, text.length - tail);
  return { start, end: old.length - tail, insert, notes: notesFor(insert, origin) };
}

// This gives the edit that mends the seam's space after a key, or null if it is right already.
export function respacing(draft) {
  const { text, notes, seam } = draft;
  const typed = seam && text.slice(typedFrom(seam), seam.end);
  if (!typed) return null;
  const { start, end } = seam;
  const before = text.slice(0, start);
  const gap = spaceAtSeam(draft, before, typed);
  const spaced = gap !== "";
  if (spaced === seam.spaced) return null;
  // The space that goes may also have parted the word from the next one.
  const after = text.slice(end);
  const moved = !spaced && /\S$/.test(typed) && after && !clings(before + typed, after) ? " " : "";
  return {
    start,
    end,
    insert: gap + typed + moved,
    notes: [...notesFor(gap, SAVED), ...notes.slice(typedFrom(seam), end), ...notesFor(moved, notes[start].origin)],
    seam: { start, end: start + gap.length + typed.length, spaced },
  };
}

// This gives the text that will stand before a word that takes the place of the letters from `start` to the cursor.
function leadingTo(draft, start, cursor, word) {
  let before = draft.text.slice(0, start);
  if (inSeam(draft, start, cursor)) {
    const [accepted, typed] = [before.slice(0, draft.seam.start), before.slice(typedFrom(draft.seam))];
    before = accepted + spaceAtSeam(draft, accepted, typed + word) + typed;
  }
  return start === cursor && needsGap(before, word) ? `${before} ` : before;
}

// A model is asked about this text. Any word will do to find its spaces.
export const question = (draft, cursor) => leadingTo(draft, cursor, cursor, "word");

// This reads what a model offered for the question `asked`. Its `replaces` counts code points.
export function offerFor(asked, { suggestions, replaces }) {
  const prefix = replaces ? [...asked].slice(-replaces).join("") : "";
  const words = suggestions.map(({ word }) => word);
  const continuation = suggestions[0]?.continuation;
  if (continuation) {
    const space = ENDS_UNSPACED.test(words[0]) ? "" : " ";
    words.splice(2, 1, words[0] + space + continuation); // The whole phrase takes the third place.
  }
  return { asked, start: asked.length - prefix.length, words };
}

// This keeps the words of an offer that fit the question now. A fast typist is ahead of the model, and has typed more since.
export function fitting(offer, now) {
  if (!offer || !now.startsWith(offer.asked)) return [];
  const typed = now.slice(offer.start);
  const words = offer.words.filter((word) => now === offer.asked || fold(word).startsWith(fold(typed)));
  return [...new Set(words.map((word) => asTyped(word, typed)))];
}

// A word keeps the capitals and the kind of apostrophe that the writer typed.
function asTyped(word, typed) {
  const letters = [...typed];
  const keeps = (letter, own = "") => /[\p{Lu}’]/u.test(own) && own.toLowerCase().replace("’", "'") === letter;
  return [...word].map((letter, at) => (keeps(letter, letters[at]) ? letters[at] : letter)).join("");
}

// This gives the edit that puts a word or a phrase of an offer in place of the word at the cursor.
export function accepting(draft, cursor, offer, phrase) {
  const { text } = draft;
  const wordStart = cursor - (question(draft, cursor).length - offer.start);
  const before = leadingTo(draft, wordStart, cursor, phrase);
  const start = before.startsWith(text.slice(0, wordStart)) ? wordStart : draft.seam.start;
  const [word, ...others] = phrase.split(" ");
  let end = endOfWord(draft, wordStart, cursor, word);
  for (const other of others) {
    const next = text[end] === " " ? end + 1 : end;
    if (spells(text, next, other)) end = next + other.length; // The phrase's words are not written twice.
  }

  const spacedScript = !ENDS_UNSPACED.test(phrase);
  // A mark that was written up against the old word stays there.
  const apart = end === wordStart || draft.notes[end]?.opens;
  const runsInto = Boolean(apart) && !clings(before + phrase, text.slice(end));
  const spaced = spacedScript && (end === text.length || text[end] === " " || runsInto);
  if (spaced && text[end] === " ") end++; // The space that is there will do.
  const insert = before.slice(start) + phrase + (spaced ? " " : "");
  const seam = spacedScript ? { start: before.length + phrase.length, end: start + insert.length, spaced } : null;

  // One of the new characters stands for the key that accepted it.
  const kept = draft.notes.slice(start, end).slice(0, insert.length).map(({ origin }) => ({ origin }));
  const added = [...insert.slice(kept.length)].flatMap((character, at) => notesFor(character, at ? SAVED : TYPED));
  return { start, end, insert, notes: [...kept, ...added], seam };
}

function spells(text, at, word) {
  return fold(text.slice(at, at + word.length)) === fold(word) && !restOfWord(text, at + word.length);
}

// A cursor inside a word replaces all of it. A word that the typing has only run up against is left alone.
function endOfWord({ text, notes }, start, cursor, word) {
  const spelt = start + word.length > cursor && spells(text, start, word);
  if (spelt && cursor - start <= 1) return start + word.length; // At most its first letter was missing.
  const rest = restOfWord(text, cursor);
  const lostItsStart = notes[cursor]?.opens === false && fold(word).endsWith(fold(rest));
  if (start === cursor && !lostItsStart) return cursor;
  const end = spelt ? start + word.length : cursor + rest.length; // In "beau|-frère", the rest is more than one word.
  const nextWord = notes.slice(cursor, end).findIndex((note) => note.opens);
  return nextWord < 0 ? end : cursor + nextWord;
}

// This counts the keys that the draft would have taken without suggestions, and how many of them were saved.
export function keystrokes(draft) {
  const count = { all: 0, saved: 0 - draft.arrows };
  let at = 0;
  for (const character of draft.text) {
    const { origin } = draft.notes[at];
    if (origin !== PASTED) count.all++;
    if (origin === SAVED) count.saved++;
    at += character.length;
  }
  return count;
}

// A simulated writer, who works the rules of editing.js as the page does. `suggest` gives a model's answer to a text.

export class Writer {
  constructor(rules, text = "", cursor = text.length) {
    Object.assign(this, { rules, draft: rules.newDraft(text), cursor, accepted: 0 });
  }

  edit(change) {
    this.draft = this.rules.applied(this.draft, change);
    this.cursor = this.rules.cursorAfter(change);
    if (this.draft.notes.length !== this.draft.text.length) throw new Error("The notes do not match the text.");
  }

  // The browser puts `insert` in place of so many units before the cursor.
  type(insert, erased = 0, origin = this.rules.TYPED) {
    const start = this.cursor - erased;
    const text = this.draft.text.slice(0, start) + insert + this.draft.text.slice(this.cursor);
    this.edit(this.rules.changeTo(this.draft, text, start + insert.length, origin));
    this.cursor = start + insert.length;
    const change = this.rules.respacing(this.draft);
    if (change) this.edit(change);
  }

  get question() {
    return this.rules.question(this.draft, this.cursor);
  }

  accept(offer, phrase) {
    this.edit(this.rules.accepting(this.draft, this.cursor, offer, phrase));
    this.accepted++;
  }

  // Accepts the longest offer that the line goes on with, from the word at `start`. Gives its length, or 0.
  async acceptWanted(suggest, line, start, typed) {
    const offer = this.rules.offerFor(this.question, await suggest(this.question));
    if (this.question.length - offer.start !== typed) return 0;
    const wanted = (phrase) => line.startsWith(phrase, start) && !GOES_ON.test(line.slice(start + phrase.length));
    const [phrase] = this.rules.fitting(offer, this.question).filter(wanted).sort((a, b) => b.length - a.length);
    if (phrase) this.accept(offer, phrase);
    return phrase?.length ?? 0;
  }
}

const WORD = /[\p{L}\p{N}][\p{L}\p{M}\p{N}_]*(?:['’·][\p{L}\p{M}\p{N}_]+)*/gu;
const GOES_ON = /^['’·]?[\p{L}\p{M}\p{N}_]/u;

// Writes a line from its start. A writer who `trusts` the spaces that come with suggestions never types one of them.
export async function write(rules, suggest, line, trusts) {
  const writer = new Writer(rules);
  const words = [...line.matchAll(WORD)];
  let at = 0;
  while (at < line.length) {
    const word = words.find((found) => found.index <= at && at < found.index + found[0].length);
    const length = word && (await writer.acceptWanted(suggest, line, word.index, at - word.index));
    if (length) {
      at = word.index + length;
      if (trusts && line[at] === " ") at++;
    } else {
      const key = String.fromCodePoint(line.codePointAt(at));
      writer.type(key);
      at += key.length;
    }
  }
  return writer;
}

// Gets one letter of a word wrong, then goes back, erases the fault and types on until the word is offered or whole.
export async function mend(rules, suggest, line, random) {
  const pick = (items) => items[Math.floor(random() * items.length)];
  const word = pick([...line.matchAll(WORD)]);
  if (!word) return new Writer(rules, line);
  const [start, end] = [word.index, word.index + word[0].length];
  let at = start + Math.floor(random() * word[0].length);
  const [wrong, lost] = pick([["x", 1], ["x", 0], ["", 1], ["", end - at]]); // Changed, added, left out, cut short.
  const writer = new Writer(rules, line.slice(0, at) + wrong + line.slice(at + lost), at + wrong.length);
  if (wrong) writer.type("", 1);
  // The writer of a word that lacks its first letter types that letter before looking at the suggestions.
  const looksFrom = !wrong && lost === 1 && at === start ? at + 1 : at;
  for (const whole = at + lost; ; at++) {
    if (at >= looksFrom && (await writer.acceptWanted(suggest, line, start, at - start))) return writer;
    if (at === whole) return writer;
    writer.type(line[at]);
  }
}

// For each pass, the lines that did not end as they were written, and how many suggestions were accepted.
export async function passes(rules, suggest, lines) {
  let state = 1;
  const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
  const ways = {
    typing: (line) => write(rules, suggest, line, false),
    trusting: (line) => write(rules, suggest, line, true),
    mending: (line) => mend(rules, suggest, line, random),
  };
  const results = {};
  for (const [name, way] of Object.entries(ways)) {
    results[name] = { damaged: [], accepted: 0 };
    for (const line of lines) {
      const { draft, accepted } = await way(line);
      results[name].accepted += accepted;
      if (draft.text.trimEnd() !== line) results[name].damaged.push([line, draft.text]);
    }
  }
  return results;
}

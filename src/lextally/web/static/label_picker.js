// A search field over a list of classes. It answers the question on show, and corrects rows in the review list.
import { counted, element, fold, labelText, matches, percent } from "./common.js";
import { desk, onTap, several } from "./label_calls.js";

export const LISTED = 9;
export const byName = new Intl.Collator(undefined, { numeric: true }).compare;
export const isCharacter = (event) => /^.$/u.test(event.key) && !event.metaKey && event.ctrlKey === event.altKey; // AltGr is both.

export class Picker {
  offered = []; // The choices on show.
  #marked = 0; // The one that Enter picks during a search.
  #chances = null; // This is null while there is nothing to pick for.
  #ticked = new Map(); // With several labels to a row, these are the choices so far, by name.
  #untickedText = "";

  // `shortlist` narrows the classes, likeliest first, when nothing is typed. `submit` gets the names and whether any is new.
  constructor(place, shortlist, submit) {
    Object.assign(this, { search: place.querySelector(".find"), list: place.querySelector(".choices"), shortlist, submit });
    this.search.addEventListener("input", () => {
      this.#marked = 0;
      this.draw();
    });
    for (const name of ["focus", "blur"]) this.search.addEventListener(name, () => this.draw());
  }

  start(chances, ticked = []) {
    this.#chances = chances && new Map(chances);
    this.#ticked = new Map(ticked.map((name) => [name, { name }]));
    this.#untickedText = ticked.length ? `Remove ${counted(ticked.length, "label")}` : "None of these";
    this.endSearch();
  }

  endSearch() {
    this.search.value = "";
    this.#marked = 0;
    if (!this.search.closest("dialog")) this.search.blur(); // Outside a dialog, the digits are for choosing.
    this.draw();
  }

  pick(choice) {
    if (!this.#chances || !choice || desk.busy) return;
    if (!several) return this.submit([choice.name], Boolean(choice.isNew));
    if (!this.#ticked.delete(choice.name)) this.#ticked.set(choice.name, choice);
    const hadFocus = this.list.contains(document.activeElement);
    this.endSearch();
    if (hadFocus) this.list.children[this.offered.findIndex(({ name }) => name === choice.name)]?.focus();
  }

  // Enter alone never answers "none of these", or one press too many would give it to an unread text.
  save(evenNone) {
    if (!several || !this.#chances || !(evenNone || this.#ticked.size)) return;
    this.submit([...this.#ticked.keys()], [...this.#ticked.values()].some(({ isNew }) => isNew));
  }

  none() {
    if (!this.#ticked.size) this.save(true);
  }

  searchKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const { length } = this.offered;
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) this.save(true);
    else if (event.key === "Enter") this.pick(event.shiftKey ? this.offered.find(({ isNew }) => isNew) : this.offered[this.#marked]);
    else if (step && length) this.#marked = (this.#marked + step + length) % length;
    else return false;
    this.draw();
    return true;
  }

  #choices(typed) {
    const all = desk.state.classes.map((each) => ({ ...each, chance: this.#chances.get(each.name) ?? 0 }));
    all.sort((a, b) => b.chance - a.chance || byName(a.name, b.name));
    if (!typed) {
      const listed = this.shortlist(all);
      const others = [...this.#ticked.values()].filter(({ name }) => !listed.some((each) => each.name === name));
      return [...listed, ...others.map((each) => ({ ...each, key: null }))];
    }
    const exact = (each) => fold(each.name) === fold(typed);
    const found = all.filter(({ name, description }) => matches(`${name} ${description}`, typed));
    found.sort((a, b) => exact(b) - exact(a));
    if (found.some(exact)) return found.slice(0, LISTED);
    return [...found.slice(0, LISTED - 1), { name: typed, isNew: true }];
  }

  #button(choice, at, searching) {
    const name = element("span", "name", ...(choice.isNew ? ["New class: "] : []), labelText(choice.name));
    if (choice.description) name.append(element("small", "", choice.description));
    const button = element("button", choice.isNew ? "new" : "", name);
    if (!searching && choice.key) button.prepend(element("kbd", "", choice.key));
    button.style.setProperty("--chance", percent(choice.chance ?? 0)); // A bar and no figure, as it is not calibrated.
    button.ariaCurrent = searching && at === this.#marked ? "true" : null;
    if (several) button.ariaPressed = this.#ticked.has(choice.name);
    button.addEventListener("mousedown", (event) => event.preventDefault()); // Leaving the search would redraw the list.
    onTap(button, () => this.pick(choice), several);
    return button;
  }

  draw() {
    this.offered = this.#chances ? this.#choices(this.search.value.trim()) : [];
    const searching = document.activeElement === this.search;
    const hint = this.#chances && !this.offered.length ? [element("p", "empty", "Type a name for this text’s class.")] : [];
    this.list.replaceChildren(...this.offered.map((choice, at) => this.#button(choice, at, searching)), ...hint);
    const save = this.list.parentElement.querySelector(".save");
    if (save) Object.assign(save, { disabled: !this.#chances, textContent: this.#ticked.size ? `Save ${counted(this.#ticked.size, "label")}` : this.#untickedText });
  }
}

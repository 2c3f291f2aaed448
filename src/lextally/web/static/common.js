// What the views share. Users' text reaches the page only as text nodes.

const LONG_QUESTION = 30_000;
const SILENCE_MS = 3000;
const GIVE_UP_MS = 30_000;
export const RETRY_MS = 1000;

export function element(tag, classes, ...children) {
  const made = Object.assign(document.createElement(tag), { className: classes });
  made.append(...children);
  return made;
}

export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const fold = (text) => text.normalize("NFKC").trim().toLowerCase();

// Lets a class's name break after an underscore or a slash as it would after a space.
export function labelText(label) {
  return element("bdi", "", ...label.split(/(?<=[_/|])/).flatMap((part) => [part, element("wbr", "")]));
}

// Tells whether a class's name has every word of a search, whichever sign stands between the words.
export const matches = (label, search) => fold(search).split(/[\s_./|:\p{Pd}]+/u).every((word) => fold(label).includes(word));

export function bar(share, against = false) {
  const fill = element("i", "");
  fill.style.width = percent(share);
  return element("span", against ? "bar against" : "bar", fill);
}

export const address = (view, call) =>
  new URL(`api/models/${encodeURIComponent(view.dataset.model)}/${call}`, location.href);

// A failure that may pass, unlike a refusal.
export class Outage extends Error {
  message = "The server does not answer. Is it still running?";
}

// Returns the response if it is a success, and otherwise throws the server's own words, or an Outage.
export async function post(url, options) {
  const response = await fetch(url, { method: "POST", ...options }).catch(() => null);
  if (response?.ok) return response;
  const problem = await response?.json().catch(() => null);
  if (problem?.detail) throw Object.assign(new Error(problem.detail), { response });
  if (!response || response.status > 500) throw new Outage();
  throw new Error(`The server answered with status ${response.status}.`);
}

export async function postJson(url, body, patience = GIVE_UP_MS) {
  const whole = (key, value) => (typeof value === "string" ? value.toWellFormed() : value);
  const headers = { "content-type": "application/json" };
  const response = await post(url, { headers, body: JSON.stringify(body, whole), signal: AbortSignal.timeout(patience) });
  return response.json().catch(() => Promise.reject(new Outage()));
}

export function report(place, error) {
  Object.assign(place.querySelector(".problem"), { hidden: !error, textContent: error?.message ?? "" });
}

// Gives `ask(body, tag)`, which calls `show(answer, tag)` and resolves to whether it did. The answer is null after a
// failure, or for no body. An answer is dropped once a newer question has been asked or, with `late`, answered.
// A silent server is reported, and asked again until it answers. `send(body)` can answer in place of the server.
export function asker(view, call, place, show, { late = false, send } = {}) {
  send ??= (body) => postJson(address(view, call), body);
  let newest = 0;
  let shown = 0;
  let reply = null;
  return async function ask(body, tag) {
    const mine = ++newest;
    const watch = setTimeout(() => shown < mine && report(place, new Outage()), SILENCE_MS);
    // Long questions go one at a time, so that fast typing builds no queue.
    if (JSON.stringify(body).length > LONG_QUESTION) await Promise.allSettled([reply]);
    if (mine !== newest) return false;
    reply = body ? send(body) : null;
    const [{ value: answer = null, reason: failure }] = await Promise.allSettled([reply]);
    clearTimeout(watch);
    if (mine !== newest && !(late && answer && mine > shown)) return false;
    shown = mine;
    report(place, failure);
    show(answer, tag);
    if (failure instanceof Outage) setTimeout(() => mine === newest && ask(body, tag), RETRY_MS);
    return true;
  };
}

export const columnsOf = (fields) => Object.fromEntries(fields.map((field) => [field.dataset.column, field.value]));

// A click on an example types it into the field. On a phone, a keyboard would cover the answer.
export function offerExamples(view, field) {
  for (const button of view.querySelectorAll(".examples button")) {
    button.addEventListener("click", () => {
      field.value = button.value;
      if (!matchMedia("(pointer: coarse)").matches) field.focus();
      field.dispatchEvent(new Event("input"));
    });
  }
}

// After Back, the browser puts text into the fields once the scripts have run, and sends no event.
export function startAndRestore(refresh) {
  refresh();
  addEventListener("pageshow", () => setTimeout(refresh));
}

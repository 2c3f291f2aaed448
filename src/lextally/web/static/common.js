// What the views share. Users' text reaches the page only as text nodes.

const LONG_QUESTION = 30_000;

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export function bar(share, against = false) {
  const fill = element("i", "");
  fill.style.width = percent(share);
  return element("span", against ? "bar against" : "bar", fill);
}

export const address = (view, call) =>
  new URL(`api/models/${encodeURIComponent(view.dataset.model)}/${call}`, location.href);

export async function post(url, options) {
  const response = await fetch(url, { method: "POST", ...options }).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server answered with status ${response.status}.`);
}

export function report(place, error) {
  Object.assign(place.querySelector(".problem"), { hidden: !error, textContent: error?.message ?? "" });
}

// Gives `ask(body)`, which shows the answer unless a newer question was asked meanwhile, and resolves to whether it
// did. A failure, or asking with no body, shows null. Long questions go one at a time, so fast typing builds no queue.
export function asker(view, call, place, show) {
  let newest = 0;
  let reply = null;
  const whole = (key, value) => (typeof value === "string" ? value.toWellFormed() : value);
  return async (body) => {
    const mine = ++newest;
    let answer = null;
    let failure = null;
    const options = { headers: { "content-type": "application/json" }, body: JSON.stringify(body, whole) };
    if (options.body.length > LONG_QUESTION) await Promise.allSettled([reply]);
    try {
      if (body && mine === newest) answer = await (await (reply = post(address(view, call), options))).json();
    } catch (error) {
      failure = error;
    }
    if (mine !== newest) return false;
    report(place, failure);
    show(answer);
    return true;
  };
}

export const columnsOf = (fields) => Object.fromEntries(fields.map((field) => [field.dataset.column, field.value]));

// A click on an example types it into the field.
export function offerExamples(view, field) {
  for (const button of view.querySelectorAll(".examples button")) {
    button.addEventListener("click", () => {
      field.value = button.value;
      field.focus();
      field.dispatchEvent(new Event("input"));
    });
  }
}

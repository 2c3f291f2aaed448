// The labelling page's calls. The server holds the work, and answers every change with the whole state.
import { Outage, postJson, RETRY_MS } from "./common.js";

const PATIENCE_MS = 5000;
const DOUBLE_TAP_MS = 400;

export const find = (selector) => document.querySelector(selector);
export const several = Boolean(document.body.dataset.separator); // A row may have several labels, or none.
export const namesText = (names) => names.join(", ") || "None of these";

// `show` draws a new state, and `warn` says what went wrong. The page sets both.
export const desk = { state: null, busy: false, actions: 0, show: null, warn: null };
export const changes = []; // This tab's own, for undo.

const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const caller = { pool: document.body.dataset.pool, page: randomId() };
export const call = (name, body = {}) => postJson(`api/${name}`, { ...caller, ...body }, PATIENCE_MS);
addEventListener("pagehide", () => navigator.sendBeacon("api/leave", JSON.stringify(caller)));

// A call whose reply is lost may have been saved or not. It is sent again until the server says which.
async function deliver(name, body) {
  const id = randomId();
  for (let repeated = false; ; repeated = true) {
    try {
      return await call(name, { id, by: find(".person").value, ...body });
    } catch (error) {
      if (!(error instanceof Outage)) throw Object.assign(error, { repeated });
      desk.warn("The server does not answer, so this may or may not be saved. Is it still running? Trying again…");
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
}

function say(message) {
  for (const line of document.querySelectorAll(".last")) line.textContent = message;
}

// One action at a time: a key pressed before the next text shows would answer a text that nobody has read.
export async function act(name, body, said) {
  if (desk.busy) return;
  desk.busy = true;
  desk.actions++;
  try {
    const reply = await deliver(name, body);
    if (reply.change) changes.push({ id: reply.change, said });
    if (name === "undo") changes.pop();
    desk.warn(null);
    say(said);
    desk.show(reply);
    return true;
  } catch (error) {
    // A server that was restarted between two tries may have saved the first, and refused the second for that reason.
    const outcome = error.repeated ? "The server answers again." : name === "undo" ? "Not undone." : "Not saved.";
    desk.warn(`${outcome} ${error.message}`);
    say("");
    if (error.response?.status === 409) await catchUp(name);
  } finally {
    desk.busy = false;
  }
}

// Another tab got there first.
async function catchUp(name) {
  if (name === "undo") changes.pop();
  await call("state").then(desk.show, () => {});
}

export const undo = () => changes.length && act("undo", { change: changes.at(-1).id }, `Undone. ${changes.at(-1).said}`);

// The second tap of a double tap would fall on a text that nobody has read. A `light` tap brings no new text.
let lastTap = -Infinity;
export function onTap(button, action, light = false) {
  button.addEventListener("click", (event) => {
    if (event.timeStamp - lastTap < DOUBLE_TAP_MS) return;
    if (!light) lastTap = event.timeStamp;
    action();
  });
}

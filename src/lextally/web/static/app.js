// Starts a view for each model, and shows the one that the address names.
import { classifierView } from "./classifier.js";
import { address } from "./common.js";
import { relevanceView } from "./relevance.js";
import { typingView } from "./typing.js";
import { upload } from "./upload.js";

const KINDS = {
  nextword: [typingView, "suggest", { text: "thanks for the " }],
  classifier: [classifierView, "classify", { text: "some text" }],
  relevance: [relevanceView, "grade", { query: "a query", text: "a product" }],
};
const views = [...document.querySelectorAll(".view")];
const links = [...document.querySelectorAll(".sections a")];

for (const view of views) {
  const [start, call, body] = KINDS[view.dataset.kind];
  start(view);
  if (view.querySelector(".upload")) upload(view);
  view.querySelector(".code pre").textContent = `curl "${address(view, call)}" \\\n  -d '${JSON.stringify(body)}'`;
}

function show() {
  const chosen = Math.max(links.findIndex((link) => link.hash === location.hash), 0);
  views.forEach((view, at) => {
    view.hidden = at !== chosen;
    links[at].ariaCurrent = at === chosen ? "page" : null;
  });
  document.title = `${views[chosen].dataset.model} · lextally`;
}

addEventListener("hashchange", show);
// A file dropped beside its target would otherwise replace the page, and what was typed with it.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
show();

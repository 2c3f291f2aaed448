const dialog = document.getElementById("context");
const make = (tag, className, textContent) => Object.assign(document.createElement(tag), {className, textContent});
let contexts;

document.addEventListener("click", ({target}) => {
  if (target === dialog || target.matches("dialog button")) return dialog.close();
  if (!target.dataset.word) return;
  contexts ??= JSON.parse(document.getElementById("contexts").textContent);
  const lines = contexts[target.dataset.word].map(([before, match, after, place, label]) => {
    const line = Object.assign(make("p", "", before), {dir: "auto"});
    line.append(match && make("mark", "", match), after, make("small", "", label ? `${place} · ${label}` : place));
    return line;
  });
  if (!lines.length) lines.push(make("p", "empty", "It is not in the rows that were kept for examples."));
  dialog.querySelector("h3").textContent = `“${target.textContent}” in context`;
  dialog.querySelector("div").replaceChildren(...lines);
  dialog.showModal();
});

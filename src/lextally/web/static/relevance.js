// The relevance view. One query serves both the catalogue search and the product beside it.
import { asker, bar, columnsOf, element, fold, labelText, offerExamples, startAndRestore } from "./common.js";

const shown = (grade) => (typeof grade === "number" ? +grade.toFixed(2) : grade).toString();
const chips = (words, kind) => element("span", `chips ${kind}`, ...words.flatMap((word) => [element("span", "", word), " "]));
const line = (name, ...value) => element("div", "line", labelText(name), ...value);
const letters = (text) => fold(text).replace(/[^\p{L}\p{N}]/gu, "");
const readAs = (answer) => (letters(answer.mended_query) === letters(answer.query) ? "" : ` Read as “${answer.mended_query}”.`);

function why(answer) {
  const matches = answer.fields.filter((field) => field.matched.length);
  const lines = matches.map((field) => line(`In ${field.name}`, chips(field.matched, "matched")));
  // The reason "words missing" is about the first field, which may lack a word that another has.
  const [main] = answer.fields;
  const elsewhere = main.missing.filter((word) => !answer.missing.includes(word));
  if (elsewhere.length) lines.push(line(`Missing from ${main.name}`, chips(elsewhere, "missing")));
  if (answer.missing.length) lines.push(line(elsewhere.length ? "Missing everywhere" : "Missing", chips(answer.missing, "missing")));
  const named = (reason) => (reason === "words missing" && elsewhere.length ? `${reason} from ${main.name}` : reason);
  const largest = Math.abs(answer.reasons[0].effect) || 1;
  const effects = answer.reasons.map(({ feature, effect }) => {
    const figure = element("span", "figure", `${effect < 0 ? "−" : "+"}${Math.abs(effect).toFixed(2)}`);
    return line(named(feature), bar(Math.abs(effect) / largest, effect < 0), figure);
  });
  const total = (name, value) => line(name, element("span", ""), element("span", "figure", value.toFixed(2)));
  const sum = [total("an average pair", answer.base), ...effects, total("score", answer.score)];
  return [element("div", "words", ...lines), element("details", "reasons", element("summary", "", "What moved the score"), ...sum)];
}

export function relevanceView(view) {
  const find = (selector) => view.querySelector(selector);
  const query = find(".query");
  const fields = [...view.querySelectorAll("[data-column]")];
  const grades = JSON.parse(find(".answer").dataset.grades);
  const ownProduct = () => fields.some((field) => field.value.trim());
  let result = null; // The columns of the search result being graded. Null grades what the visitor wrote.

  const askGrade = asker(view, "grade/explain", find(".answer"), (answer, product) => {
    const scale = element("small", "", `on a scale from ${grades[0]} to ${grades.at(-1)}`);
    const open = find(".reasons")?.open ?? false;
    find(".graded").textContent = answer ? Object.values(product).find((text) => text.trim()) ?? "" : "";
    find(".verdict").replaceChildren(...(answer ? [shown(answer.prediction), " ", scale] : ["–"]));
    find(".detail").textContent = answer ? `Score ${answer.score.toFixed(2)}.${readAs(answer)}` : "Give a query and a product.";
    find(".why").replaceChildren(...(answer ? why(answer) : []));
    if (answer) find(".reasons").open = open;
  });

  function grade() {
    const product = result ?? columnsOf(fields);
    const ready = query.value.trim() && (result || ownProduct());
    return askGrade(ready && { query: query.value, text: product }, product);
  }

  function choose(product, pressed) {
    result = product;
    for (const button of view.querySelectorAll(".results button")) button.ariaPressed = button === pressed;
    find(".own")?.toggleAttribute("hidden", !result || !ownProduct());
    return grade();
  }

  function productOf(hit) {
    const names = JSON.parse(find(".results").dataset.text);
    return Object.fromEntries(fields.map(({ dataset }, at) => [dataset.column, hit.fields[names[at]] ?? ""]));
  }

  function hitItem(hit) {
    const product = productOf(hit);
    const [title, ...rest] = fields.map(({ dataset }) => product[dataset.column]);
    const note = [hit.id, rest.join(" ").trim()].filter(Boolean).join(" · ");
    const about = element("span", "about", element("bdi", "title", title), element("bdi", "note", note));
    const badge = element("span", shown(hit.prediction) === grades.at(-1) ? "grade top" : "grade", shown(hit.prediction));
    const button = element("button", "", about, element("span", "figure", hit.ranking_score.toFixed(2)), badge);
    button.addEventListener("click", async () => {
      if (await choose(product, button)) find(".answer").scrollIntoView({ block: "nearest" });
    });
    return element("li", "", button);
  }

  const askRanking = asker(view, "rank", find(".results"), (answer) => {
    const hits = answer?.hits ?? [];
    const found = hits.length ? `Best first, with ranking score and grade. The ranking also weighs how closely the words match.${readAs(answer)}` : "No product has these words.";
    find(".results > .note").textContent = answer ? found : "Type a query to rank the catalogue.";
    find(".results ol").replaceChildren(...hits.map(hitItem));
    if (hits.length && !ownProduct()) choose(productOf(hits[0]), find(".results button"));
    else choose(null, null);
  });

  function refresh() {
    if (find(".results")) askRanking(query.value.trim() && { query: query.value });
    else grade();
  }

  query.addEventListener("input", refresh);
  for (const field of fields) field.addEventListener("input", () => choose(null, null));
  find(".own")?.addEventListener("click", async () => {
    fields.at(-1).focus({ preventScroll: true }); // The button is about to be hidden.
    if (await choose(null, null)) find(".answer").scrollIntoView({ block: "nearest" });
  });
  offerExamples(view, query);
  query.value ||= find(".examples button")?.value ?? "";
  startAndRestore(refresh);
}

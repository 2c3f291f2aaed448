// The labelling page's figures, which say when to stop.
import { counted, element, labelText, report } from "./common.js";
import { desk, find, several } from "./label_calls.js";
import { byName } from "./label_picker.js";

const FEW_NAMED = 6;

const whole = (share) => `${Math.round(100 * share)}%`;
const number = (count) => count.toLocaleString("en");
const points = (share) => Math.round(100 * share).toLocaleString("en", { signDisplay: "exceptZero" }).replace("-", "−");
const write = (selector, text) => Object.assign(find(selector), { textContent: text, hidden: !text });

export function showProgress(reply) {
  const { labelled, rows, classes, counts, estimates, problem } = reply;
  const sameClasses = JSON.stringify(classes) === JSON.stringify(desk.state?.classes);
  desk.state = reply;
  const parts = [`${number(labelled)} of ${number(rows)} labelled`];
  if (counts.skipped) parts.push(`${number(counts.skipped)} skipped`);
  if (estimates.length) parts.push(`about ${whole(estimates.at(-1).score)} right`);
  find(".progress").textContent = parts.join(" · ");
  showEstimate(reply);
  showChart(estimates);
  showFew(Object.entries(counts.few_examples).sort((a, b) => a[1] - b[1]));
  const people = Object.entries(counts.people).map(([name, answers]) => `${name} ${number(answers)}`);
  write(".people", people.length ? `Labelled by: ${people.join(", ")}.` : "");
  write(".pages", reply.pages > 1 ? `${reply.pages} pages are open, each with its own texts.` : "");
  write(".none", counts.none_of_these ? `None of these: ${counted(counts.none_of_these, "text")}.` : "");
  report(find(".sheet"), problem && new Error(problem));
  find(".rename").disabled = !classes.length;
  find(".known h3").textContent = `Classes (${number(classes.length)})`;
  if (sameClasses) return;
  const lines = classes.toSorted((a, b) => b.rows - a.rows || byName(a.name, b.name));
  find(".known tbody").replaceChildren(
    ...lines.map(({ name, rows }) => element("tr", "", element("th", "", labelText(name)), element("td", "figure", number(rows)))),
  );
}

function waitingFor({ answers_needed: needed, classes, counts, finished }) {
  if (needed) return finished ? "Too few texts to measure it." : `Needs about ${counted(needed, "more answer")}.`;
  return classes.length + (counts.none_of_these > 0) < 2 ? "Needs a second class." : "Working it out…";
}

function showEstimate(reply) {
  const last = reply.estimates.at(-1);
  const beside = element("small", "", last ? `likely ${whole(last.low)} to ${whole(last.high)}` : waitingFor(reply));
  find(".estimate .verdict").replaceChildren(...(last ? [whole(last.score), " "] : []), beside);
  find(".estimate .method").textContent = last
    ? `From the ${counted(last.rows, "text")} drawn at random, each held out in turn. Always giving the commonest ${several ? "answer" : "class"} gets ${whole(last.baseline)}.`
    : "About one text in five is drawn at random to measure this.";
  write(".gain", reply.gain ? describeGain(reply.gain) : "");
}

function describeGain({ answers, score, interval: [low, high] }) {
  const verdict = low > 0 ? "More answers still help." : high < 0.02 ? "It has levelled off." : "That may be chance.";
  const unit = Math.abs(Math.round(100 * score)) === 1 ? "point" : "points";
  return `The last ${answers} answers changed it by ${points(score)} ${unit} (likely ${points(low)} to ${points(high)}). ${verdict}`;
}

function showChart(estimates) {
  find(".curve").hidden = estimates.length < 2;
  if (estimates.length < 2) return;
  const [first, last] = [estimates[0].labelled, estimates.at(-1).labelled];
  const line = (name) => estimates.map((point) => `${(100 * (point.labelled - first)) / (last - first)},${100 - 100 * point[name]}`);
  find("polyline").setAttribute("points", line("score").join(" "));
  find("polygon").setAttribute("points", [...line("high"), ...line("low").reverse()].join(" "));
  find(".curve .across").replaceChildren(...[number(first), "texts labelled", number(last)].map((text) => element("span", "", text)));
}

function showFew(few) {
  const named = few.slice(0, FEW_NAMED).map(([name, rows]) => `${name}\u00a0(${rows})`).join(", ");
  const more = few.length > FEW_NAMED ? ` and ${number(few.length - FEW_NAMED)} more` : "";
  write(".few", few.length ? `Fewer than ${document.body.dataset.few} examples: ${named}${more}.` : "");
}

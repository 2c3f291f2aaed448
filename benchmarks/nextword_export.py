"""An exported keyboard: its accuracy and size beside the model's, and its speed in a browser."""

import random
import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import lextally as lt
from benchmarks.harness import Table, lines, megabytes, seconds
from benchmarks.nextword import targets
from lextally.export.writing import runner

TARGETS, LINES_TYPED = 5000, 12
RUNTIME = Path(__file__).parents[1] / "examples" / "browser" / "node_modules" / "onnxruntime-web" / "dist"
TYPE_IN_BROWSER = """async (texts) => {
  const ort = await import("./ort.wasm.bundle.min.mjs");
  const session = await ort.InferenceSession.create("keyboard.onnx");
  const times = [];
  for (const text of texts) {
    const start = performance.now();
    const bytes = new TextEncoder().encode(`${text.normalize("NFC")}\\0`);
    await session.run({ text: new ort.Tensor("uint8", bytes, [bytes.length]) });
    times.push((performance.now() - start) / 1000);
  }
  return times;
}"""


def top_3(model: lt.NextWordModel, graph: Path, texts: list[str]) -> list[str]:
    """The top-3 accuracy of the model and of its graph, on the same sample."""
    run, known = runner(graph), set(model.model_.lexicon.vocabulary.words)
    asked = [(before, word) for before, word in random.Random(0).sample(targets(texts), TARGETS) if word in known]
    sources = lambda text: [item.word for item in model.suggest(text)], lambda text: run({"text": [text]})["words"][:3]
    hits = (sum(word in map(str.lower, offer(before)) for before, word in asked) for offer in sources)
    return [f"{100 * count / TARGETS:.2f}" for count in hits]


def browser_times(graph: Path, texts: list[str]) -> list[str]:
    """The median and the 95th percentile of a suggestion in Chromium, over every keystroke of some lines."""
    typed = [text[:end] for text in texts[:LINES_TYPED] for end in range(len(text))]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page()
        page.route("**/", lambda route: route.fulfill(body="", content_type="text/html"))
        page.route("**/keyboard.onnx", lambda route: route.fulfill(path=graph))
        page.route("**/ort*", lambda route: route.fulfill(path=RUNTIME / Path(route.request.url).name))
        page.goto("http://localhost/")
        return [seconds(time) for time in np.percentile(page.evaluate(TYPE_IN_BROWSER, typed), [50, 95])]


def measure(file: Path, texts: list[str]) -> list[str]:
    model, graph = lt.load(file), file.with_suffix(".onnx")
    model.export(graph)
    size, graph_size = file.stat().st_size, graph.stat().st_size
    sizes = megabytes(size), f"{megabytes(graph_size)} ({graph_size / size:.2f}x)"
    return [*top_3(model, graph, texts), *sizes, *browser_times(graph, texts)]


def run(data: Path) -> list[Table]:
    folder, rows = data / "text" / "hc", []
    for name, settings in (("default", {}), ("`--max-size 12MB`", {"max_size": "12MB"})):
        with tempfile.TemporaryDirectory() as scratch:
            lt.NextWordModel(**settings).fit(folder / "train.txt.gz").save(file := Path(scratch, "keyboard.lxt"))
            rows.append([name, *measure(file, lines(folder / "valid.txt.gz"))])
    method = (
        f"Trained on `hc`. The model and its ONNX graph are scored as above, on the same {TARGETS:,} held-out words. "
        f"The times are of onnxruntime-web on one thread in Chromium, at every keystroke of {LINES_TYPED} lines. "
        "Run `npm install` in `examples/browser` first."
    )
    header = ["Model", "Top-3 %", "Graph's top-3 %", "Size", "Graph's size", "Median", "95th percentile"]
    return [Table("A keyboard in a browser", method, header, rows)]

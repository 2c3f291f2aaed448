"""examples/browser in Chromium, with the network off once it has loaded."""

import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import expect

import lextally as lt

EXAMPLE = Path(__file__).parents[2] / "examples" / "browser"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def classifier():
    texts = [f"{start} {end}" for end in ("refund", "parcel") for start in ("my", "the", "one", "a", "that", "this")]
    return lt.Classifier().fit(texts, ["<b>billing</b>"] * 6 + ["shipping"] * 6)


@pytest.fixture(scope="module")
def url(browser, missing, classifier, tmp_path_factory):
    if not (EXAMPLE / "node_modules").is_dir():
        missing("`npm install` has not been run in examples/browser")
    folder = tmp_path_factory.mktemp("site")
    lines = ["Thanks for the help. The end", "I live in London now", "A cafétéria opened"]
    lt.NextWordModel().fit(lines * 3).export(folder / "a.onnx")
    classifier.export(folder / "b.onnx")
    subprocess.run([sys.executable, EXAMPLE / "build.py", "a.onnx", "b.onnx", "-o", "site"], cwd=folder, check=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder / "site")) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_both_models_answer_offline(new_page, url, classifier):
    page, requests, faults = new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(url)
    expect(page.locator("#status")).to_contain_text("Both models run in this tab")
    page.context.set_offline(True)
    page.on("request", lambda request: requests.append(request.url))

    box, first = page.locator(".nextword textarea"), page.locator(".suggestions button").first
    for keys, word in [
        ("Thanks for the hel", "help"),
        (".", "The"),
        ("end in lon", "London"),
        ("cafe\u0301", "cafétéria"),
    ]:
        box.press_sequentially(keys)
        expect(first).to_have_text(word)
        box.press("Tab")
    expect(box).to_have_value("Thanks for the help. The end in London cafétéria ")

    page.locator(".classifier textarea").fill("my refund")
    expect(page.locator(".verdict")).to_have_text("<b>billing</b>")
    expect(page.locator(".figure").first).to_have_text(f"{classifier.predict_proba(['my refund']).max():.1%}")
    assert requests == faults == []

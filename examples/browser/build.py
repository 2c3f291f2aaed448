"""Build a static site that runs an exported keyboard and an exported classifier in the browser.

Run `npm install` in this folder first. Any server of static files can then host the site.
"""

import argparse
import json
import shutil
from importlib import resources
from pathlib import Path

import onnx

from lextally.report.page import stylesheet

HERE = Path(__file__).parent
RUNTIME = HERE / "node_modules" / "onnxruntime-web" / "dist"
STATIC = resources.files("lextally.web") / "static"
FILES = [
    *(HERE / name for name in ("index.html", "page.js")),
    *(RUNTIME / name for name in ("ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm")),
    *(STATIC / name for name in ("typing.js", "editing.js", "common.js", "app.css", "icon.svg")),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keyboard", type=Path, help="an exported next-word model")
    parser.add_argument("classifier", type=Path, help="an exported classifier")
    parser.add_argument("-o", "--output", type=Path, default=HERE / "site", help="the folder to write")
    arguments = parser.parse_args()
    if not RUNTIME.is_dir():
        parser.error(f"onnxruntime-web is missing. Run `npm install` in {HERE}.")
    # The browser's runtime cannot read a graph's metadata, so the names of the classes get a file of their own.
    metadata = {entry.key: entry.value for entry in onnx.load(arguments.classifier).metadata_props}
    if "classes" not in metadata:
        parser.error(f"{arguments.classifier} is not an exported classifier.")

    site = arguments.output
    site.mkdir(parents=True, exist_ok=True)
    for file in FILES:
        (site / file.name).write_bytes(file.read_bytes())
    (site / "report.css").write_text(stylesheet(), encoding="utf-8")
    (site / "classes.json").write_text(json.dumps(list(map(str, json.loads(metadata["classes"])))))
    shutil.copyfile(arguments.keyboard, site / "keyboard.onnx")
    shutil.copyfile(arguments.classifier, site / "classifier.onnx")
    print(f"Try the site with: python -m http.server --bind 127.0.0.1 --directory {site}")


if __name__ == "__main__":
    main()

"""Run benchmark sections and rewrite their tables, in results/ or, for the headline ones, in docs/benchmarks.md."""

import argparse
import logging
import re
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Table

SECTIONS = [
    "reading", "counting", "auto", "decisions", "gate", "many_classes", "classifier", "tuning",
    "encoder", "encoder_choice", "encoder_speed", "label", "label_speed", "label_page",
    "relevance", "relevance_speed", "judging", "search", "candidates", "search_speed",
    "nextword", "nextword_typing", "nextword_speed", "nextword_scoring", "neural", "export", "nextword_export",
    "explore", "new_topics", "label_errors", "web", "scaling", "first_run", "shapes",
]  # fmt: skip
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
RESULTS = Path(__file__).with_name("results")


def record(section: str, tables: list[Table]) -> None:
    page, others = PAGE.read_text(), []
    for table in tables:
        print(text := table.markdown(), flush=True)
        if place := re.search(rf"^## {re.escape(table.title)}\n.*?(?=\n## )", page, re.DOTALL | re.MULTILINE):
            page = page[: place.start()] + text + page[place.end() :]
        else:
            others.append(text)
    PAGE.write_text(page)
    if others:
        (RESULTS / f"{section}.md").write_text("\n".join(others))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("sections", nargs="*", help=f"default: all of {', '.join(SECTIONS)}")
    arguments = parser.parse_args()
    logging.getLogger("lextally").setLevel(logging.ERROR)
    for section in arguments.sections or SECTIONS:
        record(section, import_module(f"benchmarks.{section}").run(arguments.data))


if __name__ == "__main__":
    main()

"""Run benchmark sections and rewrite their tables in docs/benchmarks.md."""

import argparse
import logging
import re
from importlib import import_module
from pathlib import Path

SECTIONS = [  # In the order of the page.
    "reading", "counting", "auto", "decisions", "many_classes", "classifier", "tuning", "encoder",
    "label", "label_speed", "relevance", "relevance_speed", "judging", "search", "search_speed",
    "nextword", "nextword_typing", "nextword_speed", "nextword_scoring", "neural",
    "explore", "label_errors", "web", "label_page", "scaling", "first_run", "shapes",
]  # fmt: skip
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("sections", nargs="*", help=f"default: all of {', '.join(SECTIONS)}")
    arguments = parser.parse_args()
    logging.getLogger("lextally").setLevel(logging.ERROR)
    for section in arguments.sections or SECTIONS:
        tables = "\n".join(table.markdown() for table in import_module(f"benchmarks.{section}").run(arguments.data))
        print(tables, flush=True)
        page = PAGE.read_text()
        place = re.search(rf"<!-- {section} -->\n(.*?)<!-- /{section} -->", page, re.DOTALL)
        if not place:
            raise SystemExit(f"{PAGE} has no place for the section {section}.")
        PAGE.write_text(page[: place.start(1)] + tables + page[place.end(1) :])


if __name__ == "__main__":
    main()

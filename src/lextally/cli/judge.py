"""The command that compares search engines."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lextally.cli import options as opt
from lextally.cli.command import Only, command
from lextally.cli.output import emit, figure, one_line, save_report, say, table
from lextally.runtime.errors import InputError
from lextally.runtime.wording import short_names

if TYPE_CHECKING:
    from lextally.relevance.judging.verdict import Judgement

commands = typer.Typer()

_SHOWN_QUERIES = 10


@dataclass(frozen=True)
class RatingOptions:
    qrels: Annotated[
        list[str] | None,
        opt.INPUT,
        opt.flag("Ratings", "--qrels", "FILE", "People's grades: TREC qrels, a table or a filled sheet. Repeatable."),
    ] = None
    to_rate: Annotated[
        int | None, opt.flag("Ratings", "--to-rate", "N", "Draw N pairs for people to rate, into the sheet -o.", min=1)
    ] = None
    output: Annotated[
        Path | None,
        opt.TABLE_OUTPUT,
        typer.Option("-o", "--output", metavar="SHEET.xlsx", help="The sheet to rate.", rich_help_panel="Ratings"),
    ] = None
    seed: opt.Seed = 0

    def __post_init__(self) -> None:
        if (self.to_rate is None) != (self.output is None):
            raise InputError("--to-rate and -o go together, as in: --to-rate 200 -o sheet.xlsx")
        if self.seed and self.to_rate is None:
            raise InputError("--seed only seeds the draw of --to-rate. Leave it out.")
        if str(self.output) == "-":
            raise InputError("Standard output is for the verdict. Give the sheet a file name, such as sheet.xlsx.")


@command(commands)
def judge(
    *,
    model: opt.ModelFile,
    results: Annotated[
        list[str], opt.INPUT, typer.Argument(metavar="RESULTS...", help="One or two engines' results, or TREC runs.")
    ],
    columns: Annotated[opt.ColumnOptions, Only("query", "text", "position", "grade")],
    depth: Annotated[int, typer.Option(metavar="N", help="How many results of each query count.")] = 10,
    ratings: RatingOptions,
    collection: opt.CollectionOptions,
    reading: opt.FormatOptions,
    report: opt.Report = None,
    running: opt.Threads,
    as_json: opt.Json = False,
) -> None:
    """Score search engines' results, and say from a few people's ratings which engine is better.

    Example: lextally judge search.lxt results_a.csv results_b.csv --to-rate 200 -o sheet.xlsx
    """
    from lextally.api.models import open_model
    from lextally.io.trec import read_trec_or_table
    from lextally.relevance.judging import verdict as judging
    from lextally.relevance.judging.pooling import ResultColumns
    from lextally.relevance.model.grader import Grader
    from lextally.relevance.search.sources import Collection

    judgement = judging.judge(
        open_model(model, Grader),
        [read_trec_or_table(source, reading.value()) for source in results],
        qrels=[read_trec_or_table(source, reading.value()) for source in ratings.qrels or ()],
        collection=Collection.open(collection.queries, collection.catalog, collection.id, reading.value()),
        columns=ResultColumns(position=columns.position, query=columns.query, text=columns.text, grade=columns.grade),
        depth=depth,
    )
    drawn = {}
    if ratings.to_rate:
        sheet = judgement.to_rate(ratings.to_rate, ratings.output, ratings.seed)
        drawn = {"to_rate": len(sheet), "output": ratings.output}
    save_report(judgement, report, model)
    emit(judgement.to_dict() | drawn, as_json, lambda _: _show(judgement, drawn))


def _show(result: "Judgement", drawn: dict[str, Any]) -> None:
    measure = f"nDCG@{result.depth}"
    engines = [
        [e.name, f"{e.rows:,}", figure(e.ndcg), figure(e.mean_score, 2), f"{e.rated_share:.1%}", len(e.unanswered)]
        for e in result.engines
    ]
    header = ["engine", "results", measure, "mean score", "rated", "unanswered"]
    table(header, [*engines, ["a random order", "", figure(result.baseline), "", "", ""]])
    if result.verdict:
        say(f"\n{result.verdict.headline()}.\n{result.verdict.evidence()}")
    say(f"\n{result.note}")
    shown = result.queries[:_SHOWN_QUERIES]
    order = "the largest differences" if result.verdict else "the worst"
    say(f"\n{measure} by query, {order} first ({len(shown)} of {len(result.queries):,}):")
    header = [*short_names([engine.name for engine in result.engines]), "query"]
    table(header, ([*map(figure, query.ndcg), one_line(query.query, 120)] for query in shown))
    if drawn:
        say(
            f"\nWrote {drawn['to_rate']:,} pairs to {drawn['output']}. Have people fill in its grades "
            f"({result.scale}), then run this again with: --qrels {drawn['output']}"
        )
    elif result.needs_ratings:
        say("\nFor a sheet of pairs that people can rate to decide it, add: --to-rate 200 -o sheet.xlsx")

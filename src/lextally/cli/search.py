"""Commands that search a catalogue."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lextally.cli import options as opt
from lextally.cli.command import Only, Writes, command
from lextally.cli.output import emit, one_line, say, table
from lextally.runtime.errors import InputError
from lextally.runtime.sizes import format_size
from lextally.runtime.wording import counted

if TYPE_CHECKING:
    from lextally.io.reading import Reading
    from lextally.relevance.search.catalog import Catalog, Ranking

commands = typer.Typer()

Products = Annotated[
    str, opt.INPUT, typer.Argument(metavar="CATALOG", help="A table of products with the model's fields, or an index.")
]


def _check_results(path: Path) -> None:
    from lextally.relevance.search.catalog import check_results_name

    check_results_name(path)


@command(commands)
def rank(
    *,
    model: opt.ModelFile,
    catalog: Products,
    words: Annotated[list[str] | None, typer.Argument(metavar="[QUERY]", help="What to search for.")] = None,
    k: Annotated[
        int | None, typer.Option("-k", min=1, metavar="N", help="Results for a query: 10, or all its candidates.")
    ] = None,
    candidates: Annotated[
        str | None,
        opt.INPUT,
        typer.Option(
            "--candidates", metavar="RUN", help="Order only these results of an engine: a TREC run or a table."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Writes(_check_results),
        typer.Option("-o", "--output", metavar="OUT", help="Write the results as a table, or as a TREC run (.trec)."),
    ] = None,
    collection: Annotated[opt.CollectionOptions, Only("queries", "id")],
    columns: Annotated[opt.ColumnOptions, Only("query", "text")],
    reading: opt.FormatOptions,
    running: opt.LocalRunning,
    as_json: opt.Json = False,
) -> None:
    """Search a catalogue for one query, or for each query of a file.

    Example: lextally rank search.lxt catalog.csv "wireless mouse"
    """
    from lextally.io.containers import as_table
    from lextally.io.formats.records import json_lines
    from lextally.io.trec import read_queries, read_trec_or_table
    from lextally.relevance.data.collection import Queries
    from lextally.relevance.search.catalog import write_results

    if words and candidates:
        raise InputError("--candidates lists results by query. Give its queries with --queries, or in a column of it.")
    if bool(words) == (collection.queries is not None) and not candidates:
        raise InputError("Give a query, or a file of them with --queries, but not both.")
    if columns.query and not collection.queries:
        raise InputError("--query names a column of the --queries file. Give the query itself after the catalogue.")
    text = " ".join(words or [])
    run = read_trec_or_table(candidates, reading.value()) if candidates else None
    source = read_queries(collection.queries, reading.value()) if collection.queries else None
    source = as_table({"query": [text]}) if words else source
    queries = None if source is None else Queries.of(source, columns.query)
    opened = _open_catalog(model, catalog, collection.id, columns.text, reading.value(), running.memory)
    if words and output is None:
        emit(opened.search(text, k), as_json, lambda ranking: _show_ranking(ranking, opened))
        return
    results = opened.run(queries, k, run)
    count = results["query_id"].n_unique()
    if as_json and output is None:
        rows = list(map(json.loads, json_lines(results).splitlines()))
        emit({"queries": count, "results": rows}, as_json, print)
        return
    write_results(results, output, like=run if source is None else source)
    if output is not None and str(output) != "-":
        summary = {"queries": count, "rows": len(results), "output": output}
        found = counted(results["doc_id"].count(), "result", "results")
        emit(summary, as_json, lambda _: say(f"Wrote {found} to {output}."))


@command(commands)
def index(
    *,
    model: opt.ModelFile,
    catalog: Products,
    output: Annotated[
        Path, opt.INDEX_OUTPUT, typer.Option("-o", "--output", metavar="INDEX", help="Where to save it.")
    ],
    collection: Annotated[opt.CollectionOptions, Only("id")],
    columns: Annotated[opt.ColumnOptions, Only("text")],
    reading: opt.FormatOptions,
    running: opt.LocalRunning,
    as_json: opt.Json = False,
) -> None:
    """Index a catalogue once. The file can then be given wherever a catalogue is.

    Example: lextally index search.lxt catalog.csv -o catalog.lxi
    """
    opened = _open_catalog(model, catalog, collection.id, columns.text, reading.value(), running.memory)
    opened.save(output)
    size = output.stat().st_size
    summary = opened.index.info() | {"index": output, "size_bytes": size}
    emit(summary, as_json, lambda _: say(f"Indexed {len(opened):,} products. Saved {output} ({format_size(size)})."))


def describe_index(path: Path) -> dict[str, Any]:
    from lextally.io.modelfile import read_model
    from lextally.relevance.search.index import Index

    return Index.from_saved(read_model(path)).info()


def _open_catalog(
    model: Path, source: str, id_column: str | None, text: list[str] | None, reading: "Reading", memory: str | None
) -> "Catalog":
    from lextally.api.models import open_model
    from lextally.relevance.model.grader import Grader
    from lextally.relevance.search.catalog import Catalog
    from lextally.relevance.search.index import open_products

    return Catalog(open_model(model, Grader), open_products(source, reading), id_column, memory, text)


def _show_ranking(ranking: "Ranking", catalog: "Catalog") -> None:
    if not ranking.hits:
        say(f"No product shares a word with {ranking.query!r}.")
        return
    say(f"The best of {counted(ranking.candidates, 'candidate', 'candidates')} for {ranking.mended_query!r}:\n")
    index = catalog.index
    field = index.table.resolve(index.fields[0])
    rows = []
    for rank, hit in enumerate(ranking.hits, 1):
        figures = [rank, hit.prediction, f"{hit.score:z.2f}", hit.bm25_rank or "-"]
        rows.append([*figures, hit.id or hit.place, one_line(hit.fields[field])])
    table(["rank", "grade", "score", "BM25 rank", index.id_column or "where", field], rows)

"""From engines' result lists and people's ratings to one pool of distinct pairs, and the sheet for rating more."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from lextally.io.columns import choose_column
from lextally.io.grades import read_grades
from lextally.io.names import fold, name_words
from lextally.io.reading import read_table
from lextally.io.table import Table
from lextally.learn.ranking import discounts
from lextally.relevance.collection import product_id_column, published_grades, query_id_column
from lextally.relevance.estimation import FEWEST_SAMPLED, Pool
from lextally.relevance.evaluation import human_grades
from lextally.relevance.model import Grader
from lextally.relevance.ratings import refuse_blank_queries
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import notice

# A sheet's column of codes, each the fingerprint of the lists that it was drawn from and the number of a pair.
_CODE = "sample_code"
_LONGEST_CELL = 16_000  # Characters that always fit in a spreadsheet's cell.


@dataclass(frozen=True)
class ResultColumns:
    """The names of columns in the result lists and the ratings, where they are not the usual ones."""

    position: str | None = None
    query: str | None = None
    text: Sequence[str] | None = None
    grade: str | None = None

    def texts(self, grader: Grader) -> tuple[str, ...]:
        return grader.columns.renamed(self.query, self.text).names


@dataclass(frozen=True, eq=False)
class Pooled:
    """`pairs` has a row for each pair of the pool: its keys and any ids, texts, `score` and `seen`."""

    pool: Pool
    pairs: pl.DataFrame
    names: tuple[str, ...]  # The model's names for the texts.
    left_out: list[str]  # Queries that only one of the engines has.

    @property
    def fingerprint(self) -> str:
        """Of all that decides the pairs' chances in a draw."""
        sizes = self.pool.sizes()
        keys = self.pairs.filter(sizes > 0).select(pl.concat_str("query_key", "product_key", separator="\0"))
        digest = hashlib.sha256("\0".join(keys.to_series()).encode() + sizes[sizes > 0].astype(np.float32).tobytes())
        return digest.hexdigest()[:8]

    def sheet(self, count: int, seed: int) -> pl.DataFrame:
        """Pairs for people to rate. It shows neither the engines nor the model's scores, which would sway them."""
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"{option('to_rate')} is the number of pairs to rate, at least 1, not {count!r}.")
        if not len(drawn := self.pool.draw(count, seed)):
            raise InputError(f"Every result that counts is rated already. Leave out {option('to_rate')}.")
        if count + self.pool.sampled.sum() < min(FEWEST_SAMPLED, np.count_nonzero(self.pool.sizes())):
            raise InputError(
                f"Correcting the model takes at least {FEWEST_SAMPLED} ratings. Raise {option('to_rate')}."
            )
        pairs, numbers = self.pairs[drawn], np.flatnonzero(self.pool.sizes()).searchsorted(drawn)
        columns = {name: pairs[f"text {at}"].str.head(_LONGEST_CELL) for at, name in enumerate(self.names)}
        columns["grade"] = pl.repeat("", len(drawn), eager=True)
        columns |= {name: pairs[name] for name in ("query_id", "doc_id") if name in pairs.columns}
        fingerprint = self.fingerprint
        return pl.DataFrame(columns | {_CODE: [f"{fingerprint}:{number}" for number in numbers.tolist()]})


def refuse_filled_sheet(path: Path) -> None:
    """People's ratings are costly, so a new sheet never takes their place."""
    try:
        table = read_table(str(path)) if path.is_file() else None
    except InputError:
        return
    if table and table.has_column(_CODE) and table.has_column("grade") and (table.labels("grade") != "").any():
        raise InputError(f"{path} holds people's grades, and would be overwritten. Give the new sheet another name.")


def _identify(grader: Grader, table: Table, columns: ResultColumns) -> pl.DataFrame:
    """What a table has of `query_id`, `doc_id`, and the model's texts as `text 0` (the query), `text 1`..."""
    found = {"query_id": query_id_column(table), "doc_id": product_id_column(table)}
    cells = {role: table.labels(name) for role, name in found.items() if name}
    for at, name in enumerate(columns.texts(grader)):
        for candidate in (name, grader.columns.names[at], *(["query"] if at == 0 else [])):
            if table.has_column(candidate):
                cells.setdefault(f"text {at}", table.column(candidate))
    return pl.DataFrame(cells)


def _folded(cells: pl.Series) -> pl.Series:
    return cells.replace({cell: fold(cell) for cell in ["", *cells.unique()]})


@dataclass(frozen=True)
class _Identity:
    """The columns by which rows of different tables are known for the same query, and for the same product."""

    query: str
    product: tuple[str, ...]

    @classmethod
    def choose(cls, frames: list[pl.DataFrame], tables: Sequence[Table], fields: int) -> "_Identity":
        texts = [f"text {at}" for at in range(1, fields + 1)]
        shared = set.intersection(*(set(frame.columns) for frame in frames))

        def ids_agree(key: str, texts: list[str]) -> bool:
            """Ids that only number each file's rows stand for other texts in another file."""
            if not shared.issuperset(texts):
                return True
            return pl.concat([frame.select(key, *texts) for frame in frames]).unique()[key].is_unique().all()

        plainly_named = all(name_words(product_id_column(table) or "") != ["id"] for table in tables)
        return cls(
            query="query_id" if "query_id" in shared and ids_agree("query_id", ["text 0"]) else "text 0",
            product=("doc_id",) if "doc_id" in shared and (plainly_named or ids_agree("doc_id", texts)) else (*texts,),
        )

    def fits(self, frame: pl.DataFrame) -> bool:
        return {self.query, *self.product} <= set(frame.columns)

    def keyed(self, frame: pl.DataFrame) -> pl.DataFrame:
        product = pl.concat_str(pl.col(self.product).str.replace_all(r"\s+", " ").str.strip_chars(), separator="\0")
        query = frame["query_id"] if self.query == "query_id" else _folded(frame[self.query])
        return frame.with_columns(query_key=query, product_key=product)


def _refuse_unmatched(grader: Grader, table: Table, columns: ResultColumns) -> None:
    raise InputError(
        f"{table.name} needs the columns {', '.join(columns.texts(grader))}, or else the "
        f"same ids as the other files, as query_id and doc_id. Its columns are: {table.list_columns()}."
    )


def _listed(frame: pl.DataFrame, table: Table, position: str | None, depth: int) -> pl.DataFrame:
    """An engine's distinct pairs, each with its `discount`. A product listed again takes a place and earns nothing."""
    places = table.numbers(choose_column(table, "position", position))
    queries = frame["query_key"].rank("dense").to_numpy()
    frame = frame.with_columns(discount=discounts(queries, places, depth))
    return frame[np.argsort(places, kind="stable")].unique(["query_key", "product_key"], keep="first")


@dataclass(frozen=True, eq=False)
class _Rated:
    table: Table
    frame: pl.DataFrame  # Of `_identify`.
    gains: np.ndarray  # NaN for a row without a grade.
    published: bool  # Qrels of ids and grades alone, whose grades are the gains themselves.

    @classmethod
    def of(cls, grader: Grader, table: Table, frame: pl.DataFrame, grade: str | None) -> "_Rated":
        # The scores that `predict` and `rank` write are the model's, and must not pass for people's.
        barred = ["score", "ranking_score"] if table.has_column("prediction") else []
        usual = [name for name in ("grade", grader.columns.grade) if name not in barred]
        known = [name for name in (grade, *usual) if name and table.has_column(name)]
        column = known[0] if known else choose_column(table, "grade", None, barred)
        names = published_grades(table.labels(column)) if grader.scale.words is None else None
        if names:
            return cls(table, frame, read_grades(table, column, names) - 1, published=True)
        if set(frame.columns) == {"query_id", "doc_id"} and len(table.columns) == 3 and grader.scale.words is None:
            return cls(table, frame, np.maximum(read_grades(table, column, None), 0), published=True)
        gains = np.maximum(human_grades(grader, table, column) - grader.scale.low, 0)
        return cls(table, frame, gains, published=False)

    def rows(self, identity: _Identity) -> pl.DataFrame:
        keyed = identity.keyed(self.frame).select("query_key", "product_key", gain=pl.Series(self.gains))
        return keyed.filter(pl.col("gain").is_not_nan())


def pool_results(
    grader: Grader, results: Sequence[Table], qrels: Sequence[Table], columns: ResultColumns, depth: int
) -> Pooled:
    frames = [_identify(grader, table, columns) for table in results]
    ratings = [_Rated.of(grader, table, _identify(grader, table, columns), columns.grade) for table in qrels]
    sheets = [rated for rated in ratings if rated.table.has_column(_CODE)]
    ratings = [rated for rated in ratings if rated not in sheets]
    tables = [*results, *(rated.table for rated in ratings)]
    identity = _Identity.choose([*frames, *(rated.frame for rated in ratings)], tables, len(grader.columns.text))
    for table, frame in zip(tables, [*frames, *(rated.frame for rated in ratings)], strict=True):
        if not identity.fits(frame):
            _refuse_unmatched(grader, table, columns)
    for table, frame in zip(results, frames, strict=True):
        refuse_blank_queries(replace(table, frame=frame), identity.query)
        if columns.grade and table.has_column(columns.grade):
            ratings.append(_Rated.of(grader, table, frame, columns.grade))

    lists = [_listed(identity.keyed(f), t, columns.position, depth) for f, t in zip(frames, results, strict=True)]
    pooled = _pool(grader, lists, results, ratings, identity, depth)
    if strangers := [sheet for sheet in sheets if not _was_drawn_from(sheet, pooled)]:
        for sheet in strangers:
            if not identity.fits(sheet.frame):
                _refuse_unmatched(grader, sheet.table, columns)
            notice(
                f"{sheet.table.name} was drawn for other results, other ratings or another {option('depth')}. "
                "Its grades are used, but they are no random sample of these results."
            )
        return _pool(grader, lists, results, ratings + sheets, identity, depth)
    return _with_sample(pooled, sheets) if sheets else pooled


def _pool(
    grader: Grader,
    lists: list[pl.DataFrame],
    results: Sequence[Table],
    ratings: list[_Rated],
    identity: _Identity,
    depth: int,
) -> Pooled:
    keys = ["query_key", "product_key"]
    shared = pl.Series(sorted(set.intersection(*(set(frame["query_key"].unique()) for frame in lists)))).implode()
    if not len(shared[0]):
        raise InputError(f"{results[0].name} and {results[1].name} have no query in common.")
    listed = pl.concat(lists, how="diagonal").drop("discount").unique(keys, keep="first", maintain_order=True)
    others = listed.filter(~pl.col("query_key").is_in(shared)).unique("query_key", keep="first")
    pairs = listed.filter(pl.col("query_key").is_in(shared)).with_columns(listed=True)

    rows = [rated.rows(identity).filter(pl.col("query_key").is_in(shared)) for rated in ratings]
    for rated, found in zip(ratings, rows, strict=True):
        if rated.table not in results and found.join(pairs, on=keys, how="semi").is_empty():
            raise InputError(
                f"{rated.table.name} has a grade for none of these results. Check that they belong together."
            )
    if rows:  # A pair that no engine found still belongs in the ideal list.
        gains = pl.concat(rows).group_by(keys).agg(pl.col("gain").mean())
        pairs = pairs.join(gains, on=keys, how="full", coalesce=True)
    else:
        pairs = pairs.with_columns(gain=pl.lit(None, pl.Float64))
    pairs = _with_scores(grader, pairs.sort(keys), results[0])

    low, high, rated_gains = 0.0, grader.scale.high - grader.scale.low, pairs["gain"].to_numpy()
    if any(rated.published for rated in ratings):  # They have a scale of their own, onto which the model's is laid.
        given = np.concatenate([rated.gains for rated in ratings])
        high = max(float(np.nanmax(given)), 1.0)
        low = float(np.nanmin(given)) if np.nanmin(given) < high else 0.0
    shares = (pairs["score"].to_numpy() - grader.scale.low) / (grader.scale.high - grader.scale.low)
    placed = [pairs.select(keys).join(frame, on=keys, how="left", maintain_order="left")["discount"] for frame in lists]
    pool = Pool(
        queries=pairs["query_key"].rle_id().to_numpy().astype(np.int64),
        discounts=np.array([column.fill_null(0).to_numpy() for column in placed]),
        listed=pairs["listed"].is_not_null().to_numpy(),
        predicted=np.nan_to_num(low + (high - low) * shares),
        rated=rated_gains,
        sampled=np.zeros(len(pairs), bool),
        top_gain=high,
        depth=depth,
    )
    return Pooled(pool, pairs, grader.columns.names, left_out=sorted(others[query_column(others)]))


def query_column(pairs: pl.DataFrame) -> str:
    """The column that names each pair's query best."""
    return "text 0" if "text 0" in pairs.columns else "query_id"


def _with_scores(grader: Grader, pairs: pl.DataFrame, results: Table) -> pl.DataFrame:
    """The model's `score` of each listed pair, and whether it has `seen` the query. Lists of ids alone have neither."""
    texts = [f"text {at}" for at in range(len(grader.columns.names))]
    scores, seen, listed = np.full(len(pairs), np.nan), np.zeros(len(pairs), bool), pairs["listed"].is_not_null()
    if set(texts) <= set(pairs.columns):
        frame = pairs.filter(listed).select(texts).fill_null("")
        graded = grader.grade(Table(frame.rename(dict(zip(texts, grader.columns.names, strict=True)))))
        scores[listed.to_numpy()], seen[listed.to_numpy()] = graded.scores, graded.seen
    elif pairs["gain"].has_nulls():
        raise InputError(
            f"{results.name} lacks some of the columns {', '.join(grader.columns.names)}, which the model needs for "
            f"the {pairs['gain'].null_count():,} results that nobody has rated. If it has ids, give "
            f"{option('queries')} and {option('catalog')}. Its columns are: {results.list_columns()}."
        )
    return pairs.with_columns(score=scores, seen=seen)


def _was_drawn_from(sheet: _Rated, pooled: Pooled) -> bool:
    codes = sheet.table.labels(_CODE).filter(~np.isnan(sheet.gains))
    return codes.str.contains(rf"^{pooled.fingerprint}:\d{{1,9}}$").all()


def _with_sample(pooled: Pooled, sheets: list[_Rated]) -> Pooled:
    """A pair that several people rated has the mean of their grades."""
    drawable, size = np.flatnonzero(pooled.pool.sizes()), len(pooled.pairs)
    totals, counts = np.zeros(size), np.zeros(size)
    for sheet in sheets:
        if not len(rows := np.flatnonzero(~np.isnan(sheet.gains))):
            raise InputError(f"{sheet.table.name} has no grade yet. Fill in its column of grades.")
        numbers = sheet.table.labels(_CODE).gather(rows).str.split(":").list.last().cast(pl.Int64).to_numpy()
        if len(wrong := rows[numbers >= len(drawable)]):
            raise InputError(f"The {_CODE} on {sheet.table.place(wrong[0])} has been changed. Put it back.")
        totals += np.bincount(drawable[numbers], sheet.gains[rows], size)
        counts += np.bincount(drawable[numbers], minlength=size)
    rated = np.where(counts > 0, totals / np.maximum(counts, 1), pooled.pool.rated)
    return replace(pooled, pool=replace(pooled.pool, rated=rated, sampled=counts > 0))

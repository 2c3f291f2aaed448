"""Merging engines' result lists and people's ratings into one pool of distinct pairs, and drawing some to rate."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from lextally.io.columns.choosing import choose_column
from lextally.io.columns.grades import read_grades
from lextally.io.names import fold, name_words
from lextally.io.reading import read_table
from lextally.io.tables.table import Table
from lextally.learn.ranking import discounts
from lextally.relevance.data.collection import Queries, product_id_column, published_grades, query_id_column
from lextally.relevance.data.ratings import human_grades, refuse_blank_queries
from lextally.relevance.judging.estimation import MIN_SAMPLED, ResultPool
from lextally.relevance.judging.identity import IdentifiedTable, Identity
from lextally.relevance.model.grader import Grader
from lextally.relevance.model.scale import Scale
from lextally.runtime.errors import InputError, option
from lextally.runtime.notices import collecting_notices, notice

# Each row of a sheet has a code: the fingerprint of the pool that it was drawn from, and the number of its pair.
_CODE = "sample_code"
_KEYS = ["query_key", "product_key"]
_LONGEST_CELL = 16_000  # This many characters always fit in a spreadsheet's cell.


@dataclass(frozen=True)
class ResultColumns:
    """The user names these columns of the results and the ratings, where the usual names do not apply."""

    position: str | None = None
    query: str | None = None
    text: Sequence[str] | None = None
    grade: str | None = None

    def texts(self, grader: Grader) -> tuple[str, ...]:
        return grader.columns.renamed(self.query, self.text).names


@dataclass(frozen=True, eq=False)
class Pooled:
    """The pool comes with a table, `pairs`, that has each pair's keys, ids, texts, `score` and `seen`."""

    pool: ResultPool
    pairs: pl.DataFrame
    names: tuple[str, ...]  # These are the model's names for the texts.
    rows: list[int]  # Each engine has this many distinct results.
    left_out: list[str]  # These queries have neither ratings nor texts.
    has_texts: bool  # Without texts, the model has no part, and an unrated result is irrelevant.

    @property
    def fingerprint(self) -> str:
        """Hash everything that decides the pairs' chances in a draw."""
        sizes = self.pool.sizes()
        keys = self.pairs.filter(sizes > 0).select(pl.concat_str(_KEYS, separator="\0"))
        digest = hashlib.sha256("\0".join(keys.to_series()).encode() + sizes[sizes > 0].astype(np.float32).tobytes())
        return digest.hexdigest()[:8]

    def sheet(self, count: int, seed: int) -> pl.DataFrame:
        """Draw pairs for people to rate. The sheet hides the engines and the model's scores, which would sway them."""
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"{option('to_rate')} is the number of pairs to rate, at least 1, not {count!r}.")
        if not self.has_texts:
            raise InputError(f"People cannot rate results that lack {_lacking(self.names)}")
        if not len(drawn := self.pool.draw(count, seed)):
            raise InputError(f"Every result that counts is rated already. Leave out {option('to_rate')}.")
        if count + self.pool.sampled.sum() < min(MIN_SAMPLED, np.count_nonzero(self.pool.sizes())):
            raise InputError(f"Correcting the model takes at least {MIN_SAMPLED} ratings. Raise {option('to_rate')}.")
        pairs, numbers = self.pairs[drawn], np.flatnonzero(self.pool.sizes()).searchsorted(drawn)
        columns = {name: pairs[f"text {at}"].str.head(_LONGEST_CELL) for at, name in enumerate(self.names)}
        columns["grade"] = pl.repeat("", len(drawn), eager=True)
        columns |= {name: pairs[name] for name in ("query_id", "doc_id") if name in pairs.columns}
        fingerprint = self.fingerprint
        return pl.DataFrame(columns | {_CODE: [f"{fingerprint}:{number}" for number in numbers.tolist()]})


def _codes(table: Table) -> pl.Series | None:
    """Return a sheet's column of codes, however its name was retyped, or None for any other table."""
    return next((table.labels(name) for name in table.columns if name_words(name) == name_words(_CODE)), None)


def check_replaceable(path: Path, sheet: pl.DataFrame) -> None:
    """People's ratings are costly, so a new sheet replaces only a file that is seen to be a sheet nobody has filled."""
    if not path.is_file() or not path.stat().st_size:
        return
    remedy = "and would be overwritten. Give the new sheet another name."
    try:
        with collecting_notices() as passed_over:  # A notice may tell of a workbook's other tabs.
            table = read_table(str(path))
    except InputError as error:
        raise InputError(f"{path} cannot be read, so it may hold people's grades, {remedy}") from error
    if table.has_column("grade") and (table.labels("grade") != "").any():
        raise InputError(f"{path} holds people's grades, {remedy}")
    if passed_over or _codes(table) is None or not set(table.columns) <= {*sheet.columns, "query_id", "doc_id"}:
        raise InputError(f"{path} holds something other than a blank sheet, {remedy}")


def _identify(grader: Grader, table: Table, columns: ResultColumns) -> pl.DataFrame:
    """Gather what a table has of `query_id`, `doc_id` and the model's texts, of which `text 0` is the query."""
    found = {"query_id": query_id_column(table), "doc_id": product_id_column(table)}
    cells = {role: table.labels(name) for role, name in found.items() if name}
    for at, name in enumerate(columns.texts(grader)):
        for candidate in (name, grader.columns.names[at], *(["query"] if at == 0 else [])):
            if table.has_column(candidate):
                cells.setdefault(f"text {at}", table.column(candidate))
    return pl.DataFrame(cells)


def _listed(table: Table, frame: pl.DataFrame, identity: Identity, position: str | None, depth: int) -> pl.DataFrame:
    """Return an engine's distinct pairs with their `discount`. A repeated product takes a place and earns nothing."""
    if position is None and table.has_column("position"):  # Every TREC run has it, so the choice goes unsaid.
        position = "position"
    position, keyed = choose_column(table, "position", position), identity.keyed(table, frame)
    refuse_blank_queries(replace(table, frame=keyed), identity.query)
    # A row with a query and no product says that the query found nothing.
    product = pl.exclude("query_id", "text 0").str.strip_chars()
    found = frame.select(pl.any_horizontal(product != "")).to_series()
    places, keyed = table.take(found).numbers(position), keyed.filter(found)
    keyed = keyed.with_columns(discount=discounts(keyed["query_key"].rank("dense").to_numpy(), places, depth))
    return keyed[np.argsort(places, kind="stable")].unique(_KEYS, keep="first")


@dataclass(frozen=True, eq=False)
class _Rated:
    table: Table
    frame: pl.DataFrame  # This comes from `_identify`.
    grades: np.ndarray  # A row without a grade has NaN.
    codes: pl.Series | None  # Only a sheet has codes.
    published: bool  # Published grades, as in TREC qrels, are gains on their own scale and not on the model's.

    @classmethod
    def of(cls, grader: Grader, table: Table, frame: pl.DataFrame, grade: str | None) -> "_Rated":
        # The scores that `predict` and `rank` write are the model's, and must not pass for people's.
        barred = ["score", "ranking_score"] if table.has_column("prediction") else []
        usual = [name for name in ("grade", grader.columns.grade) if name not in barred]
        known = [name for name in (grade, *usual) if name and table.has_column(name)]
        column = known[0] if known else choose_column(table, "grade", None, barred)
        codes = _codes(table)
        own_names = set(map(fold, grader.scale.words or ()))
        if own_names.isdisjoint(map(fold, table.labels(column).unique())):
            if names := published_grades(table.labels(column)):
                return cls(table, frame, read_grades(table, column, names) - 1, codes, published=True)
            if frame.columns == ["query_id", "doc_id"] and len(table.columns) == 3:
                return cls(table, frame, read_grades(table, column, None), codes, published=True)
        return cls(table, frame, human_grades(table, column, grader.scale), codes, published=False)


@dataclass(frozen=True)
class _Gains:
    """This converts grades to gains. `low` and `high` are the gains of the ends of the model's scale."""

    scale: Scale
    low: float
    high: float

    @classmethod
    def choose(cls, scale: Scale, ratings: list[_Rated]) -> "_Gains":
        """Published qrels keep their own gains, and the model's scale is laid over their range."""
        published = np.concatenate([[], *(rated.grades for rated in ratings if rated.published)])
        if np.isnan(published).all():
            return cls(scale, 0, scale.high - scale.low)
        low, high = max(np.nanmin(published), 0), max(np.nanmax(published), 1)
        return cls(scale, low if low < high else 0, high)

    def of_grades(self, grades: np.ndarray) -> np.ndarray:
        return self.low + (grades - self.scale.low) * (self.high - self.low) / (self.scale.high - self.scale.low)

    def of(self, rated: _Rated) -> np.ndarray:
        return np.maximum(rated.grades if rated.published else self.of_grades(rated.grades), 0)


def pool_results(
    grader: Grader,
    results: Sequence[Table],
    qrels: Sequence[Table],
    queries: Queries | None,
    columns: ResultColumns,
    depth: int,
) -> Pooled:
    """Pool the pairs of every query that an engine was asked or a person rated, but of none outside any `queries`."""
    engines = [(table, _identify(grader, table, columns)) for table in results]
    given = [_Rated.of(grader, table, _identify(grader, table, columns), columns.grade) for table in qrels]
    sheets = [rated for rated in given if rated.codes is not None]
    ratings = [rated for rated in given if rated not in sheets]
    # Sheets have no say in how pairs are known, so the pool is the same as when they were drawn.
    identity = Identity.choose([*engines, *((rated.table, rated.frame) for rated in ratings)], columns.texts(grader))
    lists = [_listed(table, frame, identity, columns.position, depth) for table, frame in engines]
    listed = pl.concat(lists, how="diagonal").drop("discount").unique(_KEYS, keep="first", maintain_order=True)
    asked = _asked_queries(engines, identity)
    for table, frame in engines:
        if columns.grade and table.has_column(columns.grade):
            ratings.append(_Rated.of(grader, table, frame, columns.grade))
    gains, allowed = _Gains.choose(grader.scale, ratings), None
    if queries is not None:
        named = pl.DataFrame({"query_id": queries.ids, "text 0": queries.texts})
        named = named.with_columns(query_key=identity.query_keys(named))
        allowed = pl.concat([asked, named], how="diagonal").unique("query_key", keep="first")
        asked = asked if ratings else allowed  # Published files of queries hold many that nobody judged or ran.

    def discounts_of(pairs: pl.DataFrame) -> np.ndarray:
        placed = [pairs.select(_KEYS).join(frame, on=_KEYS, how="left", maintain_order="left") for frame in lists]
        return np.array([frame["discount"].fill_null(0).to_numpy() for frame in placed])

    def pool(ratings: list[_Rated]) -> Pooled:
        pairs = _with_ratings(listed, ratings, identity, gains)
        if allowed is not None:
            pairs = pairs.join(allowed, on="query_key", how="semi")
        pairs, left_out = _with_every_query(pairs, asked), []
        unknown = discounts_of(pairs).any(axis=0) & pairs["gain"].is_null().to_numpy() & ~_readable(grader, pairs)
        if unknown.any():  # The model cannot stand in for the raters, so trec_eval's rules apply.
            is_judged = pl.col("gain").is_not_null().any().over("query_key")
            pairs, left_out = pairs.filter(is_judged), query_names(pairs.filter(~is_judged))
            if pairs.is_empty():
                raise InputError(f"{unknown.sum():,} results have neither a grade nor {_lacking(grader.columns.names)}")
        pairs = _with_scores(grader, pairs)
        predicted = np.nan_to_num(gains.of_grades(pairs["score"].to_numpy()))
        arrays = ResultPool(
            queries=pairs["query_key"].rle_id().to_numpy().astype(np.int64),
            discounts=discounts_of(pairs),
            listed=pairs["listed"].to_numpy(),
            predicted=np.zeros(len(pairs)) if unknown.any() else predicted,
            rated=pairs["gain"].to_numpy(),
            sampled=np.zeros(len(pairs), bool),
            top_gain=gains.high,
            depth=depth,
        )
        return Pooled(arrays, pairs, grader.columns.names, list(map(len, lists)), left_out, has_texts=not unknown.any())

    pooled = pool(ratings)
    drawn, sheet_gains = [], []
    for sheet in sheets:
        if (numbers := _pair_numbers(sheet, pooled)) is None:
            notice(
                f"{sheet.table.name} was drawn for other results, other ratings or another {option('depth')}, or its "
                f"{_CODE} was changed. Its grades are used, but they are no random sample of these results."
            )
            return pool(ratings + sheets)
        drawn += numbers.tolist()
        sheet_gains += gains.of(sheet)[~np.isnan(sheet.grades)].tolist()
    return replace(pooled, pool=_with_sample(pooled.pool, np.array(drawn, int), np.array(sheet_gains)))


def query_names(pairs: pl.DataFrame) -> list[str]:
    """Return the text of each query, or else its key, in the order of the pairs."""
    text = pl.col("text 0" if "text 0" in pairs.columns else "query_key").drop_nulls().first().alias("text")
    queries = pairs.group_by("query_key", maintain_order=True).agg(text)
    return queries["text"].fill_null(queries["query_key"]).to_list()


def _lacking(names: tuple[str, ...]) -> str:
    return (
        f"the columns that the model needs: {', '.join(names)}. "
        f"To look them up by id, give {option('queries')} and {option('catalog')}."
    )


def _asked_queries(sources: list[IdentifiedTable], identity: Identity) -> pl.DataFrame:
    """Return the distinct queries of some tables, with their keys and any ids and texts."""
    frames = [
        frame.select(pl.col(r"^(query_id|text 0)$"), query_key=identity.query_keys(frame)) for _, frame in sources
    ]
    if len(frames) == 2 and frames[0].join(frames[1], on="query_key", how="semi").is_empty():
        raise InputError(f"{sources[0][0].name} and {sources[1][0].name} have no query in common.")
    return pl.concat(frames, how="diagonal").unique("query_key", keep="first", maintain_order=True)


def _with_ratings(listed: pl.DataFrame, ratings: list[_Rated], identity: Identity, gains: _Gains) -> pl.DataFrame:
    """Give each pair its mean `gain`, or null. A rated pair that no engine `listed` still counts in the ideal."""
    rows, unmatched = [listed.select(*_KEYS, gain=pl.lit(None, pl.Float64))], []
    for rated in ratings:
        found = identity.keyed(rated.table, rated.frame).select(*_KEYS, gain=pl.Series(gains.of(rated)))
        found = found.drop_nans("gain")
        if len(listed) and found.join(listed, on=_KEYS, how="semi").is_empty():
            unmatched.append(f"{rated.table.name} has a grade for none of these results.")
        rows.append(found)
    if unmatched and len(unmatched) == len(ratings):
        raise InputError(unmatched[0])
    for message in unmatched:  # Such a file may hold just the queries that an engine missed.
        notice(f"{message} Its queries and grades still count.")
    means = pl.concat(rows).group_by(_KEYS).agg(pl.col("gain").mean())
    return means.join(listed.with_columns(listed=True), on=_KEYS, how="left")


def _with_every_query(pairs: pl.DataFrame, asked: pl.DataFrame) -> pl.DataFrame:
    """Sort the pairs. A query without any gets one that nobody listed or rated, so that it scores 0."""
    empty = asked.join(pairs, on="query_key", how="anti").with_columns(product_key=pl.lit(""))
    return pl.concat([pairs, empty], how="diagonal").with_columns(pl.col("listed").fill_null(False)).sort(_KEYS)


def _texts(grader: Grader) -> dict[str, str]:
    return {f"text {at}": name for at, name in enumerate(grader.columns.names)}


def _readable(grader: Grader, pairs: pl.DataFrame) -> np.ndarray:
    """Mark the pairs that have the texts that the model needs."""
    if not set(_texts(grader)) <= set(pairs.columns):
        return np.zeros(len(pairs), bool)
    return pairs.select(pl.all_horizontal(pl.col(_texts(grader)).is_not_null())).to_series().to_numpy()


def _with_scores(grader: Grader, pairs: pl.DataFrame) -> pl.DataFrame:
    """Add the model's `score` of each pair, and whether it has `seen` the query. A pair without texts has neither."""
    scores, seen, readable = np.full(len(pairs), np.nan), np.zeros(len(pairs), bool), _readable(grader, pairs)
    if readable.any():
        graded = grader.grade(Table(pairs.filter(readable).select(*_texts(grader)).rename(_texts(grader))))
        scores[readable], seen[readable] = graded.scores, graded.seen
    return pairs.with_columns(score=scores, seen=seen)


def _pair_numbers(sheet: _Rated, pooled: Pooled) -> np.ndarray | None:
    """Find each graded row of a sheet in the pool. Return None if the sheet was not drawn from this pool."""
    graded, drawable = ~np.isnan(sheet.grades), np.flatnonzero(pooled.pool.sizes())
    if sheet.codes is None or not graded.any():
        raise InputError(f"{sheet.table.name} has no grade yet. Fill in its column of grades.")
    numbers = sheet.codes.filter(graded).str.extract(rf"^{pooled.fingerprint}:(\d{{1,9}})$").cast(pl.Int64)
    return None if numbers.has_nulls() or (numbers >= len(drawable)).any() else drawable[numbers.to_numpy()]


def _with_sample(pool: ResultPool, pairs: np.ndarray, gains: np.ndarray) -> ResultPool:
    """A pair that several people rated has the mean of their gains."""
    counts = np.bincount(pairs, minlength=len(pool.rated))
    means = np.bincount(pairs, gains, len(counts)) / np.maximum(counts, 1)
    return replace(pool, rated=np.where(counts > 0, means, pool.rated), sampled=counts > 0)

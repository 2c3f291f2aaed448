"""Pool-based active learning: the answers so far, and the rows to ask about next.

Chosen rows are the hard ones, so a score on them says little. Every fifth question is therefore the next row of one
seeded shuffle. The first fifth of the shuffle is reserved for that: a chosen row steers later choices, which would give
its label away if it were then scored. When the shuffle reaches a row that has its answer already, as in a partly
labelled file, that row counts as drawn too: otherwise the draws would hold only the rows that nobody picked.
Unlike other hold-outs, this one therefore scores only rows that were drawn at random.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cache, cached_property, partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from lextally.classify.data.asked import CHOSEN, RANDOM, SKIPPED
from lextally.classify.model.columns import Inputs
from lextally.classify.training.blocks import count_blocks
from lextally.classify.training.recipe import Recipe
from lextally.counts.copies import find_copies
from lextally.counts.hashes import row_hashes
from lextally.io.columns.embeddings import given_vectors
from lextally.io.containers import as_texts
from lextally.io.tables.cells import text_series
from lextally.label.choosing.asking import ONE_RANDOM_IN, choose, still_covering
from lextally.label.choosing.estimating import cross_validate
from lextally.label.classes import NONE_OF_THESE, SEVERAL, Classes, as_classes, as_labels, class_text
from lextally.label.pool.graph import PoolGraph
from lextally.label.pool.spreading import margins, spread
from lextally.label.sheet.answers import checked_separator
from lextally.learn.folds import Validation
from lextally.learn.pretrained.cache import CachedEmbedding
from lextally.learn.pretrained.embedding import Source, open_embedding
from lextally.runtime.errors import InputError, check_choice
from lextally.text.tokenizer import Tokenizer

_LEAST_TO_ESTIMATE = 10
_LATEST_ANSWERS = 100
_FEW_OF_A_CLASS = 2


class ActiveLearner:
    """Asks for the labels that teach a classifier most.

    Parameters
    ----------
    texts : list or column of str
        The pool. Rows are numbered by their position, from 0.
    classes : list, dict or path, default=None
        Class names, a dict from name to description, or a file of them. Others may appear at any time.
    encoder : str, path or object, default=None
        A text encoder by hub name or folder, or any object with `encode(texts)`.
    seed : int, default=0
        Seeds the random draws.
    embedding : array-like of shape (n_rows, n_dimensions), default=None
        A vector for each text, in place of an encoder. The model then reads the columns `text` and `embedding`.
    labels : iterable of length n_rows, default=None
        A label or None for each row, to start from.
    asked : iterable of length n_rows, default=None
        To resume, the `asked` that went with those labels.
    cache : path, default=None
        A file in which to keep the encoder's vectors, so that resuming encodes nothing.
    label_separator : str, default=None
        Allows several labels to a row, as a list or joined by this sign. An empty list means "none of these".
    """

    def __init__(
        self,
        texts: Any,
        classes: Classes = None,
        encoder: Source = None,
        seed: int = 0,
        *,
        embedding: Any = None,
        labels: Iterable[Any] | None = None,
        asked: Iterable[str | None] | None = None,
        cache: str | PathLike[str] | None = None,
        label_separator: str | None = None,
    ) -> None:
        self.label_separator = checked_separator(label_separator)
        self.texts: list[str] = list(as_texts(texts))
        self.encoder, self.seed = encoder, Validation(seed=seed).seed
        self.descriptions = as_classes(classes)
        written = np.flatnonzero([bool(text.strip()) for text in self.texts])
        if not len(written):
            raise InputError("There is nothing to label: the pool has no rows, or all its texts are blank.")
        self._offered: dict[int, str] = {}
        self.restore(labels, asked)

        tokenizer = Tokenizer()
        tokens = tokenizer(self.texts)
        self._hashes, self._groups = row_hashes([tokens]), find_copies([tokens]).keys
        self._shuffled = np.random.default_rng(self.seed).permutation(written)
        self._draws = _firsts(self._shuffled, self._groups)
        # The pool has each text once, and after them the texts of the classes that were named in advance.
        _, self._distinct, self._place = np.unique(self._hashes, return_index=True, return_inverse=True)
        self._class_texts = [class_text(*named) for named in self.descriptions.items()]
        self._vectors = None if embedding is None else given_vectors(self.texts, embedding, encoder)
        opened = open_embedding(encoder=encoder, tokenizer=tokenizer)
        self.embedding = CachedEmbedding(opened, Path(cache) if cache else None) if opened else None

    @cached_property
    def _graph(self) -> PoolGraph:
        texts = [self.texts[row] for row in self._distinct] + self._class_texts
        counted = count_blocks(Inputs([texts]), [Tokenizer()(texts)], Recipe())
        if self._vectors is not None:  # The data has no vectors for the names of the classes.
            return PoolGraph.of(counted, np.pad(self._vectors[self._distinct], [(0, len(self._class_texts)), (0, 0)]))
        return PoolGraph.of(counted, self.embedding(texts) if self.embedding else None)

    @property
    def classes(self) -> list[Any]:
        """The classes: those named in advance, and then the others in the order of their first row."""
        return [name for name in self._codes() if name is not NONE_OF_THESE]

    def _codes(self) -> dict[Any, int]:
        """Number the classes. "None of these" comes last, once it has been given."""
        names = dict.fromkeys(
            [*self.descriptions, *(name for row in sorted(self._labels) for name in self._labels[row])]
        )
        return {name: code for code, name in enumerate(sorted(names, key=lambda name: name is NONE_OF_THESE))}

    @property
    def labels(self) -> list[Any]:
        """Each row's label, or None if it has no answer. With `label_separator`, an answer is a list."""
        given = {
            row: [name for name in names if name is not NONE_OF_THESE] if self.label_separator else names[0]
            for row, names in self._labels.items()
        }
        return [given.get(row) for row in range(len(self.texts))]

    @property
    def asked(self) -> list[str | None]:
        """Why each row was asked: "random", "chosen", "skipped" or None. Keep it beside the labels."""
        asked = self._asked | dict.fromkeys(self._random_rows(), RANDOM)
        return [asked.get(row) for row in range(len(self.texts))]

    @property
    def by(self) -> list[str | None]:
        """The name of the person who gave each row its label, or None."""
        return [self._by.get(row) if row in self._labels else None for row in range(len(self.texts))]

    def asked_as(self, row: int) -> str:
        """Say why a row was offered.

        Parameters
        ----------
        row : int
            A row that `next` has returned.

        Returns
        -------
        {"random", "chosen"}
        """
        return self._offered[row]

    def restore(
        self,
        labels: Iterable[Any] | None,
        asked: Iterable[str | None] | None = None,
        classes: Classes = None,
        order: Iterable[int] = (),
    ) -> None:
        """Replace all the answers.

        Parameters
        ----------
        labels : iterable of length n_rows, or None
            A label or None for each row.
        asked : iterable of length n_rows, default=None
            The `asked` that went with those labels.
        classes : list, dict or path, default=None
            If given, these replace the classes that were named in advance.
        order : iterable of int, default=()
            The rows in the order in which they were answered. By default, that is the order of their numbers.
        """
        read = partial(as_labels, separator=self.label_separator)
        read_name = cache(read)  # A labelled file repeats a few names, and is restored after every change.
        filled = self._filled(labels, "labels")
        given = {row: read_name(label) if isinstance(label, str) else read(label) for row, label in filled.items()}
        reasons = self._filled(asked, "values of asked")
        for reason in set(reasons.values()):
            check_choice("asked", reason, (RANDOM, CHOSEN, SKIPPED))
        if classes is not None:
            self.descriptions = as_classes(classes)
        self._labels = {row: given[row] for row in order if row in given} | given
        self._asked: dict[int, str] = reasons
        self._by: dict[int, str | None] = {}
        self._shares: np.ndarray | None = None

    def _filled(self, column: Iterable[Any] | None, name: str) -> dict[int, Any]:
        values = [None] * len(self.texts) if column is None else list(column)
        if len(values) != len(self.texts):
            raise InputError(f"There are {len(self.texts):,} texts and {len(values):,} {name}. Give one for each text.")
        filled = text_series(name, [True if isinstance(value, SEVERAL) else value for value in values])
        return {row: values[row] for row in (filled.str.strip_chars() != "").arg_true()}

    def answer(self, rows: Iterable[int], labels: Iterable[Any], *, by: str | None = None) -> None:
        """Give rows their labels, or change them. After an error, nothing has changed.

        Parameters
        ----------
        rows : iterable of int
            Row numbers, from 0.
        labels : iterable
            A label for each row, or with `label_separator` a list of them. None takes an answer back.
        by : str, default=None
            The name of the person who answers.
        """
        if isinstance(labels, str) or not isinstance(labels, Iterable):
            raise InputError("answer takes a list of rows and a list of labels, even for one row.")
        numbers = self._checked(rows)
        given = [None if label is None else as_labels(label, self.label_separator) for label in labels]
        if len(given) != len(numbers):
            raise InputError(f"There are {len(numbers):,} rows and {len(given):,} labels. Give each row its label.")
        for row, label in zip(numbers, given, strict=True):
            if label is None or self._asked.get(row) == SKIPPED:
                self._asked.pop(row, None)
            if label is None:
                self._labels.pop(row, None)
            else:
                self._labels[row], self._by[row] = label, by
                if row in self._offered:
                    self._asked.setdefault(row, self._offered[row])
        self._shares = None

    def skip(self, rows: Iterable[int]) -> None:
        """Never ask about these rows, or their copies, again.

        Parameters
        ----------
        rows : iterable of int
            Row numbers, from 0.
        """
        self._asked |= {row: SKIPPED for row in self._checked(rows) if row not in self._labels}

    def _checked(self, rows: Iterable[int]) -> list[int]:
        if not isinstance(rows, Iterable):
            raise InputError(f"Expected a list of row numbers, not {rows!r}.")
        numbers = list(rows)
        for row in numbers:
            if not isinstance(row, Integral) or isinstance(row, bool) or not 0 <= int(row) < len(self.texts):
                raise InputError(f"There is no row {row!r}. The rows are numbered from 0 to {len(self.texts) - 1}.")
        return [int(row) for row in numbers]

    def next(self, n: int = 1, *, exclude: Iterable[int] = ()) -> list[int]:
        """Choose the rows to ask about next.

        Parameters
        ----------
        n : int, default=1
            How many rows to choose.
        exclude : iterable of int, default=()
            Rows that are being asked about already.

        Returns
        -------
        list of int
            The rows in the order to ask about them. They are fewer than `n` when the pool runs out.
        """
        if not isinstance(n, Integral) or n < 0:
            raise InputError(f"n is the number of rows to ask about, 0 or more, not {n!r}.")
        waiting = [row for row in self._checked(exclude) if row not in self._labels]
        answered = self._hashes[[*self._labels, *waiting]]
        marked = [row for row, why in self._asked.items() if why != SKIPPED and row not in self._labels]
        rows = [row for row in marked if self._hashes[row] not in answered][:n]
        self._offered |= {row: self._asked[row] for row in marked}
        fresh = self._questions(n - len(rows), waiting + rows) if len(rows) < n else {}
        self._offered |= fresh
        return rows + list(fresh)

    def _questions(self, count: int, waiting: list[int]) -> dict[int, str]:
        """Pick new rows in the order to ask about them, and say why each is asked."""
        taken = [*self._labels, *self._asked, *waiting]
        reasons = self._next_reasons(count, waiting)
        drawn = _without(self._draws, self._groups, taken)[: reasons.count(RANDOM)].tolist()
        chosen = self._choose(count - len(drawn), taken + drawn)
        questions = {}
        for reason in reasons[: len(drawn) + len(chosen)]:
            if drawn and (reason == RANDOM or not chosen):
                questions[drawn.pop(0)] = RANDOM
            else:
                questions[chosen.pop(0)] = CHOSEN
        return questions

    def _next_reasons(self, count: int, waiting: list[int]) -> list[str]:
        """Say which of the coming questions must be random, so that a fifth of all questions are."""
        so_far = self._reasons_so_far() | {row: self._offered.get(row, CHOSEN) for row in waiting}
        drawn, reasons = list(so_far.values()).count(RANDOM), []
        for number in range(len(so_far) + 1, len(so_far) + min(count, len(self.texts)) + 1):
            if drawn < number // ONE_RANDOM_IN:
                reasons.append(RANDOM)
                drawn += 1
            else:
                reasons.append(CHOSEN)
        return reasons

    def _reasons_so_far(self) -> dict[int, str]:
        recorded = {row: self._asked[row] for row in self._labels if row in self._asked}
        return recorded | dict.fromkeys(self._random_rows(), RANDOM)

    def _choose(self, count: int, taken: list[int]) -> list[int]:
        unreserved = self._draws[len(self._draws) // ONE_RANDOM_IN :]
        open_rows = _without(unreserved, self._groups, taken)[::-1]  # Start where the draws will come last.
        unseen, doubt = self._unseen_by_choice(), None
        if len(open_rows) and not still_covering(len(self._labels), len(self._codes())):
            doubt = 1 - margins(self._spread(self._labels.keys() - unseen, with_words=False))
        covered = self._place[[row for row in taken if row not in unseen]]
        places = choose(self._graph.vectors, self._place[open_rows], covered, count, doubt)
        row_at = dict(zip(self._place[open_rows].tolist(), open_rows.tolist(), strict=True))
        chosen = [row_at[place] for place in places]
        if len(chosen) < count:  # Only reserved rows and near copies, which may differ in a word, are left.
            rest = _without(_firsts(self._shuffled, self._hashes), self._hashes, taken + chosen)
            chosen += rest[: count - len(chosen)].tolist()
        return chosen

    def _unseen_by_choice(self) -> set[int]:
        """List the random rows that choosing must ignore, which is all but those of classes with few other rows.

        If choosing steered clear of them, each would leave a gap when it is held out, and the score would be too low.
        """
        random = set(self._random_rows())
        others = Counter(name for row, names in self._labels.items() if row not in random for name in names)
        return {row for row in random if all(others[name] >= _FEW_OF_A_CLASS for name in self._labels[row])}

    def _random_rows(self) -> list[int]:
        """List the answered rows that the shuffle has reached or that were drawn before, and their answered copies."""
        skipped = [row for row, why in self._asked.items() if why == SKIPPED]
        decided = np.isin(self._groups[self._draws], self._groups[[*self._labels, *skipped]])
        reached = self._draws[np.logical_and.accumulate(decided)].tolist()
        reached += [row for row, why in self._asked.items() if why == RANDOM]
        answered = np.array(sorted(self._labels), np.intp)
        return answered[np.isin(self._groups[answered], self._groups[reached])].tolist()

    def _spread(self, rows: Iterable[int], *, with_words: bool) -> np.ndarray:
        """Spread the labels of these rows, and those of the classes' own texts, over the pool."""
        codes, rows = self._codes(), sorted(rows)
        places = self._place[[row for row in rows for _ in self._labels[row]]].tolist()
        names = [name for row in rows for name in self._labels[row]]
        class_places = {text: place for place, text in enumerate(self._class_texts, len(self._distinct))}
        for name, description in self.descriptions.items():
            if (text := class_text(name, description)) in class_places:
                places.append(class_places[text])
                names.append(name)
        known = np.array([codes[name] for name in names], np.intp)
        return spread(self._graph, np.array(places, np.intp), known, len(codes), with_words=with_words)

    def probabilities(self, rows: Iterable[int]) -> tuple[list[Any], np.ndarray]:
        """Rank the classes for some rows. The shares are not calibrated.

        Parameters
        ----------
        rows : iterable of int
            Row numbers, from 0.

        Returns
        -------
        classes : list
            The classes, in the order of the columns.
        shares : ndarray of shape (n_rows, n_classes)
            Each row's share for each class.
        """
        places = self._place[self._checked(rows)]
        if self._shares is None:
            self._shares = self._spread(self._labels, with_words=False)
        classes = self.classes
        return classes, self._shares[places, : len(classes)]

    def answers_needed(self) -> int:
        """Work out about how many more answers the first `estimate` needs.

        Returns
        -------
        int
            The answers that will bring 10 random rows, or 0 if there are so many already.
        """
        lacking = _LEAST_TO_ESTIMATE - len(np.unique(self._groups[self._random_rows()]))
        if lacking <= 0:
            return 0
        reasons = list(self._reasons_so_far().values())
        return max(ONE_RANDOM_IN * (reasons.count(RANDOM) + lacking) - len(reasons), lacking)

    def estimate(self) -> dict[str, Any] | None:
        """Estimate a model's accuracy by cross-validation on the rows that were drawn at random.

        It scores the labels that spread over the pool, which is quicker than training the model that learns from them.

        Returns
        -------
        dict or None
            The `score`, its 95% `interval`, the `baseline`, the `rows` scored, the `metric` and the `method`. It is
            None until there are two classes and 10 random rows. Its `gain` has the `score` that the last 100
            `answers` added, with an `interval`, or is None until there are more than those. With several labels to a
            row, the score is how often the likeliest answer is among them (`precision_at_1`).
        """
        rows, codes = np.array(self._random_rows(), np.intp), self._codes()
        if self.answers_needed() or len(codes) < 2:
            return None
        # In a file that came with all its labels, the last rows are not the latest answers.
        latest = list(self._labels)[-_LATEST_ANSWERS:]
        has_gain = len(self._labels) > len(latest) and any(self._asked.get(row) == CHOSEN for row in latest)
        _ = self._graph  # It is built here, or each fold's thread would build its own.

        def guess(held: np.ndarray, unseen: set[int]) -> np.ndarray:
            return self._spread(self._labels.keys() - unseen, with_words=True)[self._place[held]].argmax(axis=1)

        return cross_validate(
            guess,
            rows,
            [[codes[name] for name in self._labels[row]] for row in rows.tolist()],
            self._groups[rows],
            latest=latest if has_gain else (),
            labelled=len(self._labels),
            metric="precision_at_1" if self.label_separator else "accuracy",
            seed=self.seed,
        )


def _firsts(rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Keep the first of these rows with each key, in their order."""
    return rows[np.sort(np.unique(keys[rows], return_index=True)[1])]


def _without(rows: np.ndarray, keys: np.ndarray, others: list[int]) -> np.ndarray:
    """Keep the rows that share no key with the others."""
    return rows[~np.isin(keys[rows], keys[others])]

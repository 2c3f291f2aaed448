"""Compare a next-word graph with its model, on texts that the model writes itself."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from lextally.export.writing import Run, require_same
from lextally.nextword.model.word_model import WordModel

_TEXTS, _LONGEST = 6, 12
_ENDINGS = [" ", " ", " ", " ", ", ", ". ", "\n"]
_SPARE = 20  # The model is asked for this many more words than the graph gives.
_is_close = partial(math.isclose, rel_tol=1e-3)


def plain(model: WordModel) -> WordModel:
    """Turn off the typos, compounds and phrases that a graph leaves out."""
    constants = model.mixture.constants._replace(shortest_typo=10**6, rare_share=0, rare_count=-1, longest_phrase=0)
    return replace(model, mixture=replace(model.mixture, constants=constants))


def require_same_offer(model: WordModel, run: Run, text: str) -> list[str]:
    """Compare the answers of a graph and a `plain` model to one text, and give the graph's words."""
    answer = run({"text": [text]})
    words, probabilities = (answer[name][answer["probabilities"] > 0] for name in ("words", "probabilities"))
    asked, typed = _SPARE + len(answer["words"]), model.suggester.read(text)
    offered, replaces = model.offer(text, asked)
    require_same(answer["replaces"] == replaces, "count of the letters typed")
    # The model also offers words that only the text has.
    ranked = model.ranker.top(typed, asked) if typed else []
    best = [each.probability for each in ranked if each.word < model.learned.size][: len(answer["words"])]
    require_same(len(best) == len(words) and all(map(_is_close, probabilities, best)), "probabilities")
    for word, probability in zip(words, probabilities, strict=True):
        # Words that tie may come in any order, so some may be past those that the model was asked for.
        ties = [each.word for each in offered if _is_close(each.probability, probability)]
        require_same(word in ties or (len(ranked) == asked and _is_close(ranked[-1].probability, probability)), "words")
    return list(words)


def check(model: WordModel, run: Run) -> None:
    model, random = plain(model), np.random.default_rng(0)
    for _ in range(_TEXTS):
        text = ""
        for _ in range(_LONGEST):
            # Digits could make an identifier, which only the model would mask.
            words = [word for word in require_same_offer(model, run, text) if word.isalpha()]
            word = random.choice(words) if words else "a"
            for typed in (word[:1], word[:2].upper()):
                require_same_offer(model, run, text + typed)
            text += word + random.choice(_ENDINGS)

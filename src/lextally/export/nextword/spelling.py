"""Write the chosen words with their capitals, as `Suggester.offer` does."""

import string

import numpy as np

from lextally.export.characters import ask, is_word_character
from lextally.export.graph import Value, concatenate, where
from lextally.export.nextword.reading import TypedText
from lextally.export.nextword.tries import Packed
from lextally.nextword.model import capitals
from lextally.nextword.model.capitals import CAPITAL, second_of, upper, with_case
from lextally.nextword.model.levels import unpack
from lextally.nextword.model.ranking import Typed
from lextally.nextword.model.word_model import WordModel

_USUAL, _EXCEPTIONAL, _OPENING, _SHOUTED = range(4)  # A word has these forms.
_STAND_INS = "".join(sorted({*string.ascii_letters, *"0 \n~", *capitals.SENTENCE_START}))
_WINDOW = 1 << (capitals.LOOKBACK - 1).bit_length()


def _stand_in(character: str) -> int:
    """Choose a character that the patterns treat alike. In RE2, only ASCII has letters, digits and spaces."""
    if character not in _STAND_INS:
        kinds = {" ": character.isspace(), "0": character.isdecimal(), "x": is_word_character(character), "~": True}
        character = next(kind for kind, holds in kinds.items() if holds)
    return _STAND_INS.index(character)


def _starts_sentence(before: Value) -> Value:
    graph = before.graph
    points = concatenate([[ord("\n")], before])[-capitals.LOOKBACK :]
    points = concatenate([[ord("~")] * _WINDOW, points])[-_WINDOW:]
    text = graph.constant(list(_STAND_INS))[ask(_stand_in, points)]
    for _ in range(_WINDOW.bit_length() - 1):  # Each round joins neighbours, until one string is left.
        pairs = text.reshape(-1, 2)
        text = graph.op("StringConcat", pairs[:, 0], pairs[:, 1])
    ends_sentence, ends_abbreviation = (
        graph.op("RegexFullMatch", text, dtype=bool, pattern=f"(?s).*{pattern}")
        for pattern in (capitals.SENTENCE_START, capitals.ABBREVIATION)
    )
    return ends_sentence & ~ends_abbreviation


def _spell(model: WordModel, before: int, word: int) -> str:
    return model.suggester.spell(word, Typed(np.array([before, word]), "", []), "")


def _exceptions(model: WordModel, usual: dict[int, str]) -> dict[tuple[int, int], str]:
    """Find the pairs of words whose second is not spelt as usual, and give that spelling."""
    pairs, stream = [model.capitals.exceptions], model.learned.stream.astype(np.int64)
    if len(stream):  # A writer's own capitals give way after certain words of their text or of the corpus.
        pairs.append(stream[:-1] << 32 | stream[1:])
        changed = [word for word, spelt in usual.items() if spelt != model.learned.spelling(word)]
        for level in unpack(model.mixture.words, min(model.mixture.words.order, 2))[1:]:
            pairs.append((level.contexts[level.runs] << 32 | level.words)[np.isin(level.words, changed)])
    distinct = np.unique(np.concatenate(pairs))
    both = zip((distinct >> 32).tolist(), second_of(distinct).tolist(), strict=True)
    spellings = {(before, word): _spell(model, before, word) for before, word in both if word in usual}
    return {pair: spelt for pair, spelt in spellings.items() if spelt != usual[pair[1]]}


def _forms(chosen: Value, reading: TypedText, model: WordModel, exceptions: np.ndarray) -> Value:
    graph, written = chosen.graph, reading.written
    befores, words = (graph.constant(side) for side in exceptions.T)
    is_exception = concatenate([[-1], words[befores == reading.ids[-1]]]) == chosen[:, None]
    forms = is_exception.astype(np.int64).max(axis=1) * _EXCEPTIONAL
    if model.capitals.sentences:
        forms = where(_starts_sentence(reading.before), _OPENING, forms)
    if "case" in model.lexicon.tokenizer.steps:
        is_capital = ask(str.isupper, written)
        forms = where(is_capital[:1].any(), _OPENING, forms)
        shouts = (is_capital.astype(np.int64).sum() > 1) & ~ask(str.islower, written).any()
        forms = where(shouts, _SHOUTED, forms)
    return forms


def spell(chosen: Value, reading: TypedText, model: WordModel, offered: list[int]) -> Value:
    """Spell some ids. A word that is not among those offered is spelt as an empty string.

    Whole lists of every form would outweigh the n-grams. So a word is a head, which has all forms of its first letter,
    and a tail, which has only two.
    """
    graph, tokenizer, size = chosen.graph, model.lexicon.tokenizer, model.learned.size
    usual = {word: _spell(model, size, word) for word in offered}  # No exception follows an unknown word.
    exceptions = _exceptions(model, usual)
    exceptional = {word: spelt for (_, word), spelt in exceptions.items()}
    heads: dict[tuple[str, ...], int] = {("",) * 4: 0}
    head_of, tails = np.zeros(size, np.int32), np.full((size, 2), "", object)
    for word, spelt in usual.items():
        tail, shouted = spelt[1:], upper(spelt[0], tokenizer)
        forms = spelt, exceptional.get(word, spelt), with_case(spelt, CAPITAL, tokenizer)
        head_of[word] = heads.setdefault((*(form.removesuffix(tail) for form in forms), shouted), len(heads))
        tails[word] = tail, upper(tail, tokenizer)

    form = _forms(chosen, reading, model, np.array(list(exceptions), np.int64).reshape(-1, 2))
    head = graph.constant(np.array(list(heads), object).ravel())[Packed(graph, head_of)[chosen] * 4 + form]
    rest = graph.constant(tails.ravel())[chosen * 2 + (form == _SHOUTED).astype(np.int64)]
    return graph.op("StringConcat", head, rest)

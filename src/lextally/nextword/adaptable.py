"""The next-word model that users hold, which can also learn from a writer and forget words.

Learning is training, so it stands above `model/`. The training code is imported only once there is something to learn
or to count: a model that was never adapted answers without it.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Self

from lextally.io.modelfile import SavedModel
from lextally.nextword.model import storage
from lextally.nextword.model.mixture import Mixture
from lextally.nextword.model.word_model import WordModel
from lextally.runtime.errors import InputError
from lextally.text.tokenizer import Texts

LEARNED_BYTES = 10**7  # A file is learned in chunks of this size.


class AdaptableModel(WordModel):
    """A model never changes: `learn` and `forget` give a new one, which shares the trained arrays."""

    @classmethod
    def from_saved(cls, saved: SavedModel) -> Self:
        with saved.checking():
            return cls(*storage.restore(saved))

    @cached_property
    def predictor(self) -> Mixture:
        """The model keeps the learned text and not its n-grams, so those are counted at their first use."""
        if not len(self.learned.stream):
            return self.mixture
        from lextally.nextword.training import adapting

        return adapting.with_learned(self.mixture, self.learned)

    def learn(self, texts: str | Iterable[str]) -> Self:
        """Give a model that also knows these texts.

        Parameters
        ----------
        texts : str or iterable of str
            One text or several. A line break starts a new line.

        Returns
        -------
        AdaptableModel
            A new model. This one is left as it is.
        """
        lines = [line for text in ([texts] if isinstance(texts, str) else texts) for line in text.split("\n")]
        return self.learn_chunks([lines])

    def learn_chunks(self, chunks: Iterable[Texts]) -> Self:
        """Give a model that also knows these chunks of lines."""
        from lextally.nextword.training import adapting

        return replace(self, learned=adapting.learn(self, chunks))

    def forget(self, word: str) -> Self:
        """Give a model that no longer suggests a word, and has it nowhere in the text that it learned.

        Parameters
        ----------
        word : str
            One word, in any case.

        Returns
        -------
        AdaptableModel
            A new model. This one is left as it is.
        """
        from lextally.nextword.training import adapting

        tokens = self.tokenise([word if isinstance(word, str) else ""])
        if len(tokens.ids) != 1 or not tokens.vocabulary.is_word[tokens.ids[0]]:
            raise InputError(f"{word!r} is not one word to this model. Give one word to forget.")
        return replace(self, learned=adapting.forget(self.learned, tokens.document(0)[0]))

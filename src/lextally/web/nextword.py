"""Serve suggestions. The server keeps no sessions: a visitor's own writing comes with each of their requests."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Annotated

from anyio import to_thread
from fastapi import Depends
from pydantic import Field

from lextally.nextword.adaptable import AdaptableModel
from lextally.nextword.model.suggesting import Suggestion
from lextally.web.limits import LEARNED_CHARACTERS, SUGGEST_BATCH_ROWS, Count, Text
from lextally.web.routing import Body, model_router
from lextally.web.rows import SAMPLES
from lextally.web.scheduling import IN_TURN
from lextally.web.service import Service

_WRITERS_KEPT = 32


class SuggestRequest(Body):
    text: Text = Field(description="The text up to the cursor. End it with a space to ask for the next word.")
    k: Count = 3
    learned: str = Field("", max_length=LEARNED_CHARACTERS, description="Earlier writing to adapt this answer to.")


class SuggestBatch(Body):
    texts: list[Text] = Field(max_length=SUGGEST_BATCH_ROWS, fail_fast=True)
    k: Count = 3


@dataclass(frozen=True)
class Offer:
    """To accept a suggestion, put it in place of the last `replaces` characters (code points) of the text."""

    suggestions: list[Suggestion]
    replaces: int


@dataclass(frozen=True)
class Offers:
    predictions: list[Offer]


router = model_router("Next word")


class NextWordService(Service):
    kind = AdaptableModel.kind
    router = router
    model: AdaptableModel

    def __init__(self, model: AdaptableModel) -> None:
        self.model = model
        # The key is the learned text itself, so only someone who already has that text can reach its model.
        self._adapted: OrderedDict[str, AdaptableModel] = OrderedDict()

    def warm(self) -> None:
        self.model.suggester.warm()
        longest_history = "a b c\n" * (LEARNED_CHARACTERS // 6)
        for model in (self.model, self._learn("\n".join(SAMPLES)), self._learn(longest_history)):
            # These ask for next words, completions, and completions after a typo.
            for text in (*SAMPLES, "th", "thzq"):
                model.suggest(text)

    def _learn(self, text: str) -> AdaptableModel:
        model = self.model.learn(text)
        model.suggest("")  # The first suggestion counts what was learned.
        return model

    async def adapted(self, learned: str) -> AdaptableModel:
        """Give the model that has learned this text, from a cache of the most recently used."""
        if learned not in self._adapted:
            self._adapted[learned] = await to_thread.run_sync(self._learn, learned)
        self._adapted.move_to_end(learned)
        if len(self._adapted) > _WRITERS_KEPT:
            self._adapted.popitem(last=False)
        return self._adapted[learned]


Named = Annotated[NextWordService, Depends(NextWordService.named)]


@router.post("/suggest")
async def suggest(service: Named, body: SuggestRequest) -> Offer:
    """Suggest the likeliest next words or, if the text ends inside a word, its completions."""
    model = await service.adapted(body.learned) if body.learned else service.model
    # This runs on the event loop, as a thread would cost more than the answer.
    return Offer(*model.offer(body.text, body.k))


@router.post("/suggest/batch", dependencies=IN_TURN)
def suggest_batch(service: Named, body: SuggestBatch) -> Offers:
    """Suggest words for each of many texts, in order."""
    return Offers([Offer(*service.model.offer(text, body.k)) for text in body.texts])

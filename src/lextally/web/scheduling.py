"""When and where work runs: small questions together on the event loop, large jobs in turn on a thread."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

from fastapi import Depends, Request

from lextally.runtime.threads import thread_count, use_threads

Q = TypeVar("Q")
A = TypeVar("A")

_SMALL_BODY = 50_000  # A request of up to this many bytes need not wait its turn behind large jobs.


@asynccontextmanager
async def large_job(request: Request) -> AsyncIterator[None]:
    """Large jobs take turns, which bounds their memory, and leave a core for typing."""
    async with request.app.state.large_jobs:
        with use_threads(max(thread_count() - 1, 1)):
            yield


async def _wait_if_large(request: Request) -> AsyncIterator[None]:
    if len(await request.body()) <= _SMALL_BODY:
        yield
    else:
        async with large_job(request):
            yield


IN_TURN = [Depends(_wait_if_large, scope="function")]  # A route depends on this if its work grows with its body.


class MicroBatcher(Generic[Q, A]):
    """Answers the questions of one turn of the event loop together. None waits for others to arrive.

    They share a call's fixed cost, and find the model's code and tables still in the processor's cache.
    """

    def __init__(self, answer: Callable[[list[Q]], list[A]]) -> None:
        self._answer = answer
        self._waiting: dict[asyncio.Future[A], Q] = {}

    def ask(self, question: Q) -> asyncio.Future[A]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_waiting)
        future = loop.create_future()
        self._waiting[future] = question
        return future

    def _answer_waiting(self) -> None:
        waiting = {future: question for future, question in self._waiting.items() if not future.cancelled()}
        self._waiting = {}
        try:
            answers = self._answer(list(waiting.values())) if waiting else []
        except Exception as error:
            for future in waiting:
                future.set_exception(error)
        else:
            for future, answer in zip(waiting, answers, strict=True):
                future.set_result(answer)

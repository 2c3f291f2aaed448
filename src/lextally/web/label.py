"""The labelling app: its page, and the calls behind it. Every call answers with the whole state."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from lextally.classify.data.asked import ASKED
from lextally.label.session import AccuracyEstimate, QueuedQuestion, Session, StaleChange
from lextally.label.sheet.sheet import Sheet
from lextally.runtime.wording import shorten
from lextally.web.keys import ClassKeys
from lextally.web.page import base_app, render
from lextally.web.routing import Body, JsonRoute

_SHOWN_CHARACTERS = 50_000
_CONTEXT_COLUMNS, _CONTEXT_CHARACTERS = 6, 80
_CHART_POINTS = 100


def create_label_app(session: Session, *, train_command: str, hosts: Iterable[str]) -> FastAPI:
    sheet = session.sheet
    pool = hashlib.sha256(sheet.texts.hash().to_numpy().tobytes()).hexdigest()
    page = render("label.html", data=sheet.data.name, sheet=sheet.path, train=train_command, pool=pool)
    app = base_app(page, hosts=hosts)
    app.add_exception_handler(StaleChange, _out_of_date)
    app.add_exception_handler(OSError, _not_written)
    app.include_router(_router)
    app.state.desk = _Desk(session, ClassKeys(sheet.folder / "keys.json"))
    app.state.pool = pool
    return app


async def _out_of_date(request: Request, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, 409)


async def _not_written(request: Request, error: Exception) -> Response:
    cause = getattr(error, "strerror", None) or error
    return JSONResponse({"detail": f"The disk refused it ({cause}). Free some space and try again."}, 507)


class Call(Body):
    pool: str = Field(description="A digest, given in the page, of the texts that the page's row numbers refer to.")
    id: str | None = Field(None, description="A call that is sent again with the same id takes effect only once.")


class AnswerCall(Call):
    row: int
    asked: Literal["random", "chosen"]
    label: str
    new: bool = Field(False, description="Whether the label may start a class.")


class SkipCall(Call):
    row: int


class RenameCall(Call):
    old: str
    new: str


class UndoCall(Call):
    change: str


@dataclass(frozen=True)
class ShownQuestion:
    row: int
    asked: str
    likeliest: list[tuple[str, float]]
    place: str
    text: str
    context: list[tuple[str, str]]  # These are the row's other cells.


@dataclass(frozen=True)
class Class:
    name: str
    description: str
    rows: int
    key: str | None


@dataclass(frozen=True)
class PageState:
    question: ShownQuestion | None
    finished: bool
    rows: int
    labelled: int
    classes: list[Class]
    estimates: list[AccuracyEstimate]
    problem: str | None
    change: str | None  # This id undoes the call.


@dataclass(frozen=True)
class _Desk:
    """A session, with what only the page needs."""

    session: Session
    keys: ClassKeys
    done: dict[str | None, str | None] = field(default_factory=dict)  # This maps each call's id to its change.

    def once(self, call: Call, make_change: Callable[[], str | None]) -> PageState:
        """Make a change only once, since a page that got no reply sends its call again."""
        if call.id is None or call.id not in self.done:
            self.done[call.id] = make_change()
        return self.state(self.done[call.id])

    def state(self, change: str | None = None) -> PageState:
        session = self.session
        question, counts, descriptions = session.question, session.classes(), session.descriptions()
        estimates, keys = session.estimates, self.keys.follow(counts)
        step = len(estimates) // _CHART_POINTS + 1
        return PageState(
            question=None if question is None else _shown(session.sheet, question),
            finished=session.finished,
            rows=len(session.sheet.texts),
            labelled=sum(counts.values()),
            classes=[Class(name, descriptions.get(name, ""), rows, keys.get(name)) for name, rows in counts.items()],
            estimates=estimates[(len(estimates) - 1) % step :: step],  # These are evenly spaced up to the latest.
            problem=session.problem,
            change=change,
        )


def _shown(sheet: Sheet, question: QueuedQuestion) -> ShownQuestion:
    cells = sheet.data.frame.row(question.row, named=True)
    hidden = {*sheet.text_columns, sheet.label_column, ASKED}
    context = [
        (name, shorten(cell, _CONTEXT_CHARACTERS)) for name, cell in cells.items() if cell and name not in hidden
    ]
    return ShownQuestion(
        row=question.row,
        asked=question.asked,
        likeliest=question.likeliest,
        place=sheet.place(question.row),
        text=shorten(sheet.texts[question.row], _SHOWN_CHARACTERS),
        context=context[:_CONTEXT_COLUMNS],
    )


async def _desk(request: Request) -> _Desk:
    if (await request.json()).get("pool") != request.app.state.pool:
        raise HTTPException(410, "The server is now labelling other texts. Reload this page.")
    return request.app.state.desk


_router = APIRouter(prefix="/api", tags=["Labelling"], route_class=JsonRoute)
Current = Annotated[_Desk, Depends(_desk)]


# These run on the event loop. They take turns in any case, and each hop to a thread would wait on the retraining.
@_router.post("/state")
async def state(desk: Current, body: Call) -> PageState:
    return desk.state()


@_router.post("/answer")
async def answer(desk: Current, body: AnswerCall) -> PageState:
    """Label a row. The answer is on disk before this returns."""
    return desk.once(body, lambda: desk.session.answer(body.row, body.label, body.asked, new=body.new))


@_router.post("/skip")
async def skip(desk: Current, body: SkipCall) -> PageState:
    return desk.once(body, lambda: desk.session.skip(body.row))


@_router.post("/rename")
async def rename(desk: Current, body: RenameCall) -> PageState:
    """Rename a class, or merge it into the one that has the new name."""
    return desk.once(body, lambda: desk.session.rename(body.old, body.new))


@_router.post("/undo")
async def undo(desk: Current, body: UndoCall) -> PageState:
    return desk.once(body, lambda: desk.session.undo(body.change))

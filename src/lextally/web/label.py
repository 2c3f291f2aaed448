"""The labelling app: its page, and the calls behind it. Every change answers with the whole state."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from lextally.label.choosing.dealing import QueuedQuestion
from lextally.label.review import ReviewedRow, find_rows
from lextally.label.session import AccuracyEstimate, Session, StaleChange
from lextally.label.sheet.answers import FEW_EXAMPLES, LabellingCounts
from lextally.label.sheet.sheet import Sheet
from lextally.runtime.wording import shorten
from lextally.web.keys import ClassKeys
from lextally.web.page import base_app, render
from lextally.web.routing import Body, JsonRoute

_SHOWN_CHARACTERS = 50_000
_CONTEXT_COLUMNS, _CONTEXT_CHARACTERS = 6, 80
_LISTED_CHARACTERS, _MOST_LISTED = 1000, 1000


def create_label_app(session: Session, *, train_command: str, hosts: Iterable[str]) -> FastAPI:
    sheet = session.sheet
    pool = hashlib.sha256(sheet.texts.hash().to_numpy().tobytes()).hexdigest()
    page = render(
        "label.html",
        data=sheet.data.name,
        sheet=sheet.path,
        train=train_command,
        pool=pool,
        separator=sheet.separator,
        few=FEW_EXAMPLES,
    )
    app = base_app(lambda: page, hosts=hosts)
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
    page: str = Field("", max_length=100, description="Any id of the open page. Each page is given its own rows.")
    by: str = Field("", max_length=80, description="The name of the person, which is recorded with their answers.")


Labels = Annotated[str | list[str], Field(description="A class or, with several to a row, a list that may be empty.")]
MayStartClass = Annotated[bool, Field(description="Whether a label may start a class.")]


class AskedRow(Body):
    row: int
    asked: Literal["random", "chosen"]


class StateCall(Call):
    showing: AskedRow | None = Field(None, description="The page's question, which it keeps through a restart.")


class AnswerCall(Call, AskedRow):
    label: Labels
    new: MayStartClass = False


class SkipCall(Call):
    row: int


class Correction(Body):
    row: int
    was: list[str] = Field(description="The row's labels as they were listed. If they have changed, it is refused.")
    label: Labels


class CorrectCall(Call):
    rows: list[Correction] = Field(min_length=1, max_length=_MOST_LISTED)
    new: MayStartClass = False


class ReviewCall(Call):
    label: str | None = Field(None, description='Lists one class, or with "" the rows that have none of them.')
    skipped: bool = Field(False, description="Lists the skipped rows instead of the labelled ones.")
    search: str = Field("", max_length=200, description="Words that a text must hold, or the name of who answered.")
    order: Literal["newest", "suspect"] = "newest"
    check: bool = Field(False, description="Starts to check the labels afresh, for the order of suspects.")
    start: int = Field(0, ge=0)
    count: int = Field(50, ge=0, le=_MOST_LISTED)


class RenameCall(Call):
    old: str
    new: str


class UndoCall(Call):
    change: str


@dataclass(frozen=True)
class ShownQuestion(QueuedQuestion):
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
    counts: LabellingCounts
    pages: int  # So many pages are open.
    classes: list[Class]
    estimates: list[AccuracyEstimate]
    answers_needed: int  # The first estimate needs about so many more.
    gain: dict[str, Any] | None  # This says what the last hundred answers added to the estimate.
    problem: str | None
    change: str | None  # This id undoes the call.


@dataclass(frozen=True)
class ReviewList:
    rows: list[ReviewedRow]
    found: int
    checking: bool  # The order of suspects is still being worked out. Ask again, without `check`.
    checked: int  # So many rows have a place in that order.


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
        return self.state(call.page, self.done[call.id])

    def state(self, page: str, change: str | None = None) -> PageState:
        session = self.session
        with session.sheet.lock:
            question, sizes, descriptions = session.question(page), session.classes(), session.descriptions()
            counts, finished = session.sheet.log.counts(descriptions), session.finished
        keys = self.keys.follow(sizes)
        return PageState(
            question=None if question is None else _shown(session.sheet, question),
            finished=finished and question is None,
            rows=len(session.sheet.texts),
            labelled=counts.labelled,
            counts=counts,
            pages=session.pages,
            classes=[Class(name, descriptions.get(name, ""), rows, keys.get(name)) for name, rows in sizes.items()],
            estimates=session.estimates,
            answers_needed=session.answers_needed,
            gain=session.gain,
            problem=session.problem,
            change=change,
        )


def _shown(sheet: Sheet, question: QueuedQuestion) -> ShownQuestion:
    cells = sheet.data.frame.row(question.row, named=True)
    context = [
        (name, shorten(cell, _CONTEXT_CHARACTERS))
        for name, cell in cells.items()
        if cell and name not in sheet.text_columns
    ]
    return ShownQuestion(
        **vars(question),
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
async def state(desk: Current, body: StateCall) -> PageState:
    if body.showing:
        desk.session.resume(body.page, body.showing.row, body.showing.asked)
    return desk.state(body.page)


@_router.post("/leave")
async def leave(desk: Current, body: Call) -> None:
    """Give up the page's question, so that someone else is asked."""
    desk.session.leave(body.page)


@_router.post("/answer")
async def answer(desk: Current, body: AnswerCall) -> PageState:
    """Label a row. The answer is on disk before this returns."""
    return desk.once(body, lambda: desk.session.answer(body.row, body.label, body.asked, new=body.new, by=body.by))


@_router.post("/skip")
async def skip(desk: Current, body: SkipCall) -> PageState:
    return desk.once(body, lambda: desk.session.skip(body.row, body.by))


@_router.post("/review")
async def review(desk: Current, body: ReviewCall) -> ReviewList:
    """List the answers."""
    session, sheet = desk.session, desk.session.sheet
    if body.check:
        session.check_labels()
    checking = session.checking and body.order == "suspect"
    suspects = session.suspects if body.order == "suspect" else {}
    with sheet.lock:
        answers, wanted = sheet.log.rows, body.model_dump(include={"label", "skipped", "search"})
        rows = [] if checking else find_rows(sheet.texts, answers, sheet.separator, suspects=suspects, **wanted)
        listed = [
            ReviewedRow.of(
                row, shorten(sheet.texts[row], _LISTED_CHARACTERS), answers[row], sheet.separator, suspects.get(row)
            )
            for row in rows[body.start : body.start + body.count]
        ]
    return ReviewList(listed, len(rows), checking, len(suspects))


@_router.post("/correct")
async def correct(desk: Current, body: CorrectCall) -> PageState:
    """Give answered rows other labels. One undo takes them all back."""
    changes = {each.row: (each.was, each.label) for each in body.rows}
    return desk.once(body, lambda: desk.session.correct(changes, new=body.new, by=body.by))


@_router.post("/rename")
async def rename(desk: Current, body: RenameCall) -> PageState:
    """Rename a class, or merge it into the one that has the new name."""
    return desk.once(body, lambda: desk.session.rename(body.old, body.new))


@_router.post("/undo")
async def undo(desk: Current, body: UndoCall) -> PageState:
    return desk.once(body, lambda: desk.session.undo(body.change, body.page))

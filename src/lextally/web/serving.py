"""The models that an app serves. When a model's file is replaced, the new model takes over.

It is opened and warmed on a thread while the old one answers. A request keeps the service that it started with, so
none is dropped. The files are polled, because that works on every file system and under any ASGI server, also in a
mounted app, which gets no start-up event.
"""

import os
import time
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from threading import Thread
from typing import Any, get_args

from lextally.api.models import KINDS, open_model
from lextally.relevance.search.catalog import Catalog
from lextally.relevance.search.index import open_products
from lextally.runtime.errors import InputError
from lextally.runtime.notices import status
from lextally.web.files import Format
from lextally.web.page import render
from lextally.web.relevance import RelevanceService
from lextally.web.service import Service

POLL_SECONDS = 0.5


class ServedModels:
    def __init__(
        self, named: Mapping[str, Any], catalog: Any, text: Sequence[str] | None, examples: Mapping[str, Sequence[str]]
    ) -> None:
        self._text, self._examples, self._products = text, examples, None
        if catalog is not None:
            self._products = open_products(catalog.index if isinstance(catalog, Catalog) else catalog)
        files = {name: Path(given).absolute() for name, given in named.items() if isinstance(given, str | os.PathLike)}
        # The stamps are taken first, so that a file which changes while it is opened is opened again.
        self._files, self._loaded, self._last_seen = files, _stamps(files), _stamps(files)
        self.services = {name: self._ready(name, given) for name, given in named.items()}
        if catalog is not None and not any(isinstance(each, RelevanceService) for each in self.services.values()):
            raise InputError("A catalogue needs a relevance model to rank it. Serve one too, or leave it out.")
        self.page = self._render()
        if files:
            Thread(target=_watch, args=[weakref.ref(self)], name="lextally-watcher", daemon=True).start()

    def _ready(self, name: str, given: object) -> Service:
        """Make a warm service for a file, a fitted estimator or its plain model."""
        if not name.strip(".") or "/" in name or not name.isprintable():
            raise InputError(f"{name!r} cannot stand in a web address. Give the model another name.")
        if isinstance(given, str | os.PathLike):
            given = open_model(Path(given), share=False)
        model = getattr(given, "model_", given)
        kind = KINDS.get(getattr(model, "kind", ""))
        if kind is None:
            raise InputError(f"{name!r} is not a model file or a fitted lextally model.")
        service: Service = resolve_name(kind.service)(model)
        if self._products is not None and isinstance(service, RelevanceService):
            service.catalog = Catalog(service.model, self._products, text=self._text)
        service.warm()
        return service

    def _render(self) -> bytes:
        views = [
            service.info() | {"name": name, "examples": self._examples.get(name, ())}
            for name, service in self.services.items()
        ]
        return render("index.html", models=views, formats=get_args(Format))

    def take_up_changes(self) -> None:
        stamps = _stamps(self._files)
        for name, stamp in stamps.items():
            # A file that has changed since the last look may still be being copied.
            if stamp != self._loaded[name] and stamp == self._last_seen[name]:
                self._loaded[name] = stamp
                self._replace(name)
        self._last_seen = stamps

    def _replace(self, name: str) -> None:
        try:
            service = self._ready(name, self._files[name])
            if service.kind != self.services[name].kind:
                raise InputError(f"Its file now holds a {service.kind} model.")
        except Exception as error:  # Whatever went wrong, the old model still works.
            status(f"Still serving the old {name!r}. {error}")
        else:
            self.services[name] = service
            self.page = self._render()
            status(f"Now serving the new {name!r}.")


def _stamps(files: Mapping[str, Path]) -> dict[str, tuple[int, ...]]:
    """Give what changes when each file is written or replaced. A missing file has an empty stamp."""
    stamps: dict[str, tuple[int, ...]] = {}
    for name, path in files.items():
        try:
            facts = path.stat()
            stamps[name] = facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
        except OSError:
            stamps[name] = ()
    return stamps


def _watch(reference: "weakref.ref[ServedModels]") -> None:
    """Poll the files until the app is no longer in use."""
    while served := reference():
        served.take_up_changes()
        del served
        time.sleep(POLL_SECONDS)

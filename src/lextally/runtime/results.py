"""Result objects as plain JSON values, for `--json`, the HTTP API and `to_dict`."""

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path, PurePath
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any, Self

# Marks a field that pages and files need but JSON leaves out: `field(repr=False, metadata=NOT_IN_JSON)`.
# Pydantic, which writes the server's answers, reads the same key.
NOT_IN_JSON = {"exclude": True}


def to_plain(value: Any) -> Any:
    """Dataclasses become dicts, arrays become lists, and an undefined number becomes None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if is_dataclass(value):
        return {f.name: to_plain(getattr(value, f.name)) for f in fields(value) if not f.metadata.get("exclude")}
    if isinstance(value, Mapping):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    return to_plain(value.tolist())


def held_out_score(
    *,
    metric: str,
    score: float | None,
    interval: tuple[float, float] | None,
    baseline: float | None,
    rows: int | None,
    method: str,
    **figures: Any,
) -> dict[str, Any]:
    """What a model of any kind remembers of its held-out score. The job's own `figures` follow the common ones."""
    common = {"metric": metric, "score": score, "interval": interval, "baseline": baseline, "rows": rows}
    return to_plain(common | {"method": method} | figures)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """Base of the frozen dataclasses that jobs return.

    `warnings` are the notices that were raised while its data was read and it was made. The command or library call
    fills them in, so a result that is part of another has none of its own.
    """

    warnings: list[str] = field(default_factory=list, repr=False, compare=False, metadata=NOT_IN_JSON)
    model_file: str | Path | None = field(default=None, repr=False, compare=False, metadata=NOT_IN_JSON)

    def noting(self, **facts: Any) -> Self:
        """A copy with these fields changed. Unlike `replace`, it does not call `__init__`, which may do the job."""
        noted = copy(self)
        vars(noted).update(facts)
        return noted

    def to_dict(self) -> dict[str, Any]:
        """The result as plain JSON values, with its `warnings`."""
        return to_plain(self) | {"warnings": list(self.warnings)}

    def _repr_html_(self) -> str:
        """In a notebook, the result's report if it has one, and otherwise its fields as a table."""
        # By name, since reports are a layer above the results that they draw.
        return resolve_name("lextally.report.notebook:show")(self)


class HeldOutScore(SimpleNamespace, Result):
    """The figures of `held_out_score`, as attributes. The score also goes by the name of its metric."""

    def __getattr__(self, name: str) -> Any:
        if name == vars(self).get("metric"):
            return self.score
        raise AttributeError(f"This held-out score has no {name!r}. It has: {', '.join(vars(self))}.")

    def __eq__(self, other: object) -> bool:
        """Only the figures count, since a model file does not keep the warnings."""
        return isinstance(other, HeldOutScore) and vars(self) | {"warnings": []} == vars(other) | {"warnings": []}

    __ne__ = object.__ne__  # It negates `__eq__`, which SimpleNamespace's own does not.

    def to_dict(self) -> dict[str, Any]:
        return to_plain(vars(self))

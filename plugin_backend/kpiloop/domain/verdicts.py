"""Verdicts as experts give them, and as learning sees them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, Self, TypeVar, cast

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from kpiloop.domain.arrays import Flags, Ints
from kpiloop.domain.time import DAY, LATEST
from kpiloop.domain.traces import Traces

VerdictKind = Literal["confirmed", "dismissed", "modified", "added"]
# Why a real change was dismissed. Neither teaches that the detector was wrong.
Reason = Literal["expected", "new_normal"]

Result = TypeVar("Result")

LONGEST_WINDOW = 92 * DAY
LONGEST_PROSE = 4000
MOST_MEMBERS = 1000  # that a verdict names or freezes
Time = Annotated[int, Field(ge=0, le=LATEST, description="Milliseconds since 1970, UTC")]
Id = Annotated[int, Field(ge=1, lt=2**53)]
# No database stores a NUL in text.
Name = Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*$")]
Prose = Annotated[str, Field(max_length=LONGEST_PROSE, pattern=r"^[^\x00]*$")]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Window(Request):
    """The times of the first and last sample."""

    start: Time
    end: Time

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not 0 <= self.end - self.start <= LONGEST_WINDOW:
            raise ValueError(f"the end must be between 0 and {LONGEST_WINDOW // DAY} days after the start")
        return self


class Opinion(Request):
    """A verdict on its way to the store."""

    key: Name = Field(min_length=1, description="Chosen by the sender. A key that is sent twice counts once.")
    kind: VerdictKind
    incident: Id | None = Field(None, description="For every kind but added")
    members: list[Id] = Field(
        [], max_length=MOST_MEMBERS, description="Judge only these anomalies, apart from the rest"
    )
    shown: list[Id] = Field(
        [],
        max_length=MOST_MEMBERS,
        description="The item's member_ids. A dismissal covers no alert that joined since.",
    )
    replaces: list[Name] | None = Field(
        None,
        max_length=100,
        description="The keys of the incident's verdicts that the sender knows. If another applies by now, "
        "this one is refused with 409. Null replaces any.",
    )
    monitor: Name | None = Field(None, description="For added")
    entity: Name | None = Field(None, description="For added")
    variable: Name | None = Field(None, description="For added, on a kpi monitor")
    window: Window | None = Field(
        None, description="The true times for modified and added; for confirmed, where the rationale applies"
    )
    reason: Reason | None = Field(None, description="For dismissed")
    rationale: Prose = ""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.kind == "added" and (self.monitor is None or self.entity is None or self.incident):
            raise ValueError("to add an anomaly, give a monitor and an entity, and no incident")
        if self.kind != "added" and self.incident is None:
            raise ValueError(f"a {self.kind} verdict needs an incident")
        if self.kind in ("modified", "added") and self.window is None:
            raise ValueError(f"a verdict of kind {self.kind} needs a window")
        if self.reason and self.kind != "dismissed":
            raise ValueError("remove the reason: only a dismissed verdict can have one")
        return self


@dataclass(frozen=True)
class Ticket:
    """A row of past tickets or labels. With no kind, it says that the fault was real."""

    line: int
    monitor: str
    entity: str
    variable: str
    start: int
    end: int
    kind: VerdictKind | None = None
    reason: Reason | None = None
    note: str = ""


@dataclass(frozen=True, eq=False)
class Instance:
    """An incident as learning sees it: the traces of its strongest members, strongest first."""

    incident: int
    traces: Traces  # for an added incident, every sample of the window, NORMAL ones too
    alerted: tuple[bool, ...]  # for each trace
    _features: dict[str, tuple[object, Any]] = field(default_factory=dict, init=False, repr=False)

    def cached(self, name: str, basis: object, compute: Callable[[], Result]) -> Result:
        """The queue is ranked after every verdict, so a feature is kept until its `basis` changes."""
        known = self._features.get(name)
        if known is None or known[0] != basis:
            known = self._features[name] = basis, compute()
        return cast(Result, known[1])


@dataclass(frozen=True, eq=False)
class Example:
    """An incident's standing verdict, with what it froze. It weighs one, however many members it has."""

    verdict: int  # rises with time
    kind: VerdictKind
    at: int
    instance: Instance
    window: Window | None = None
    reason: Reason | None = None
    rationale: str = ""
    author: str = ""
    asked: str = ""  # the strategy of the question that this answered, if any

    @cached_property
    def significant(self) -> bool:
        """The NASA paper's OS."""
        return self.kind != "dismissed"

    def covers(self, times: Ints) -> Flags:
        """Which samples the verdict speaks of. A confirmation's window is only for its rationale."""
        if self.window is None or self.kind not in ("modified", "added"):
            return np.ones(len(times), bool)
        return (self.window.start <= times) & (times <= self.window.end)


STILL_OPEN = "still_open"  # the strategy of the daily question about an open incident


@dataclass(frozen=True)
class Question:
    incident: int
    strategy: str
    why: str  # in plain words, for the person who is asked

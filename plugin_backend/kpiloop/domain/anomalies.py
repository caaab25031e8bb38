"""Anomalies, and the incidents that they form."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal, NamedTuple

from kpiloop.domain.traces import Series
from kpiloop.domain.verdicts import VerdictKind

Cause = Literal["deviation", "slide", "chronic", "silent", "dead_feed"]
MISSING: tuple[Cause, ...] = "silent", "dead_feed"
Status = Literal["unreviewed"] | VerdictKind
View = Literal["queue", "held_back", "reviewed", "gone"]  # the list that an incident is in
Ending = Literal["recovered", "level_changed", "no_data", "muted", "dismissed", "new_normal"]
# Only the first may read as a recovery.
ENDINGS: dict[Ending | None, str] = {
    "recovered": "Recovered",
    "level_changed": "Not recovered: the level changed",
    "no_data": "Not known to have recovered: its samples stopped",
    "muted": "Muted by planned works",
    "dismissed": "Dismissed",
    "new_normal": "Accepted as the new normal",
    None: "No longer reported",
}

# Stands for the entity of a dead feed, which is about all of them.
FEED = "(all)"


@dataclass(slots=True)
class Anomaly:
    """Interface II. Its start and end are the times of its first and last sample."""

    entity: str
    variable: str
    cause: Cause
    start: int
    end: int
    severity: int  # an index into SEVERITIES
    peak: float
    expected: float | None
    observed: float | None
    alerted: bool  # the model called for an alert at some time; else it is held back
    open: bool
    reach: int = 0  # the last sample of its trace, which may trail on faintly after its end
    impact: float = 0.0  # domain/impact.py explains these three
    loss: float = 0.0
    measure: str = ""
    id: int = 0
    incident: int = 0
    firing: bool = False  # the last word of the decision log
    decided: int = 0  # the log is final for samples before this time
    withdrawn: bool = False
    merged_into: int | None = None
    reviewed_end: int | None = None  # how it stood when its verdict was given
    reviewed_peak: float | None = None
    ending: Ending | None = None  # none while it is open, or if it is not known

    def __post_init__(self) -> None:
        self.reach = max(self.reach, self.end)

    @property
    def series(self) -> Series:
        return Series(self.entity, self.variable)

    @property
    def strength(self) -> tuple[bool, int, float, float]:
        return self.alerted, self.severity, self.impact, self.peak


class Decision(NamedTuple):
    """An alert goes on or off, for the samples from `at` onward."""

    anomaly: int
    entity: str
    variable: str
    at: int
    on: bool


def switch_off(anomalies: Iterable[Anomaly]) -> list[Decision]:
    """Turn their alerts off between cycles, and give what to log."""
    firing = [anomaly for anomaly in anomalies if anomaly.firing]
    for anomaly in firing:
        anomaly.firing = False
    return [Decision(anomaly.id, *anomaly.series, anomaly.decided, False) for anomaly in firing]


@dataclass(slots=True)
class Incident:
    """One queue item, one page, one verdict."""

    group: str
    id: int = 0
    merged_into: int | None = None

    # From its standing verdict.
    status: Status = "unreviewed"
    verdict: int | None = None
    disputed: bool = False
    muted: bool = False  # the expert said that it is nothing, or that it is over
    window_start: int | None = None
    window_end: int | None = None
    reset_at: int | None = None  # when it was called the new normal

    # From its members, by `summarise`.
    entity: str = ""
    variable: str = ""
    cause: Cause = "deviation"
    start: int = 0
    end: int = 0
    reach: int = 0  # the latest of any member
    severity: int = 0
    peak: float = 0.0
    expected: float | None = None
    observed: float | None = None
    impact: float = 0.0
    loss: float = 0.0
    measure: str = ""
    episodes: int = 1  # more if it is recurring
    extent: int = 1  # how many groups it spans
    size: int = 0
    alerted: bool = False
    firing: bool = False
    open: bool = False  # it is an alert, or a confirmed anomaly, that has not ended
    ending: Ending | None = None
    view: View = "gone"
    seen: int = 0  # `reach` by the loop's clock, which a replay sets apart from the data's

    members: list[Anomaly] = field(default_factory=list)

    @property
    def present(self) -> list[Anomaly]:
        return [member for member in self.members if not member.withdrawn]

    @property
    def core(self) -> list[Anomaly]:
        """The members that it is about, and that a verdict covers. The others are bystanders."""
        return [member for member in self.present if member.alerted == self.alerted]

    def summarise(self) -> None:
        present = self.present
        self.size = len(present)
        self.firing = any(member.firing for member in present)
        if not present:
            self.view, self.open = "gone", False
            self.ending = "muted" if any(x.ending == "muted" for x in self.members) else None
            return
        lead = max(present, key=lambda member: member.strength)
        self.entity, self.variable, self.cause = lead.entity, lead.variable, lead.cause
        self.alerted, self.severity, self.impact, self.peak = lead.strength
        self.loss, self.measure = lead.loss, lead.measure
        self.expected, self.observed = lead.expected, lead.observed
        self.reach = max(member.reach for member in present)
        # Held-back members do not stretch an alert: they are common enough to chain for ever.
        core = [member for member in present if member.alerted == self.alerted]
        self.start, self.end = min(member.start for member in core), max(member.end for member in core)
        if self.window_start is not None and self.window_end is not None:
            grown = [member.end for member in core if member.end > (member.reviewed_end or member.end)]
            self.start = self.window_start
            self.end = self.window_end if self.muted else max([self.window_end, *grown])
            self.reach = max(self.reach, self.end)
        self._follow_end(lead, core)
        if self.status == "unreviewed":
            self.view = "queue" if self.alerted else "held_back"
        else:
            self.view = "queue" if self.disputed else "reviewed"

    def _follow_end(self, lead: Anomaly, core: Sequence[Anomaly]) -> None:
        """It has recovered only if both its strongest member and its last one have."""
        going = any(member.open for member in core) and not self.muted
        self.open = going and (self.alerted or self.verdict is not None)
        if going:
            self.ending = None
        elif self.status == "dismissed":
            self.ending = "dismissed" if self.reset_at is None else "new_normal"
        elif self.muted:
            self.ending = "recovered"  # the expert said when
        else:
            last = max(core, key=lambda member: member.end)
            self.ending = last.ending if lead.ending in ("recovered", None) else lead.ending

    def takes(self, other: "Incident") -> bool:
        """With a verdict, only what is new: an incident that stands beside it was set apart."""
        overlaps = self.start <= other.end and other.start <= self.end
        return overlaps and not other.verdict and not (self.verdict and other.id)

    def absorb(self, other: "Incident") -> None:
        if other.alerted:
            self.start, self.end = min(self.start, other.start), max(self.end, other.end)
        self.members += other.members
        other.members = []


def regroup(incidents: Sequence[Incident]) -> list[tuple[Incident, Incident]]:
    """Merge one group's overlapping incidents, and give each that was absorbed with its keeper.

    A dismissed incident takes in nothing, or its verdict would silence what its expert never saw.
    """
    joinable = [one for one in incidents if one.view != "gone" and one.status in ("unreviewed", "confirmed")]
    joinable.sort(key=lambda one: one.start)
    merged: list[tuple[Incident, Incident]] = []
    running: list[Incident] = []
    for incident in (one for one in joinable if one.alerted):
        running = [one for one in running if one.end >= incident.start]
        for index, earlier in enumerate(running):
            keeper, other = sorted((earlier, incident), key=lambda one: (not one.verdict, not one.id, one.id))
            if keeper.takes(other):
                keeper.absorb(other)
                merged.append((other, keeper))
                running[index] = keeper
                break
        else:
            running.append(incident)
    alerts = deque(
        sorted((one for one in joinable if one.alerted and one.members), key=lambda one: one.start)
    )
    for incident in (one for one in joinable if not one.alerted):
        while alerts and alerts[0].end < incident.start:
            alerts.popleft()
        for alert in takewhile(lambda one: one.start <= incident.end, alerts):  # noqa: B023
            if alert.takes(incident):
                alert.absorb(incident)
                merged.append((incident, alert))
                break
    return merged

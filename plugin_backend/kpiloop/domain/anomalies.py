"""Anomalies, and the incidents that they form."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import inf, sqrt
from operator import attrgetter
from typing import Literal, NamedTuple

from kpiloop.domain.impact import HOURS, LIMIT, severity_of
from kpiloop.domain.time import HOUR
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

LASTING = ("slide", "chronic")  # told from whole days

# Stands for the entity of a dead feed, and for the group of a fault on many groups.
FEED = "(all)"
TOGETHER = HOUR  # anomalies that start within this time of each other began together
MINOR = 1 / 4  # of the strongest member's impact; on that member's own KPI, this share squared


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
        if self.reach < self.end:
            self.reach = self.end

    @property
    def series(self) -> Series:
        return Series(self.entity, self.variable)

    @property
    def breach(self) -> bool:
        return LIMIT in self.measure

    @property
    def strength(self) -> tuple[bool, int, float, float]:
        return _strength(self)


_strength = attrgetter("alerted", "severity", "impact", "peak")
_start, _end, _reach, _open, _firing = map(attrgetter, ("start", "end", "reach", "open", "firing"))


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

    revision: int = field(default=0, compare=False)  # the store raises it with each change, to a member too
    members: list[Anomaly] = field(default_factory=list)

    @property
    def present(self) -> list[Anomaly]:
        return [member for member in self.members if not member.withdrawn]

    @property
    def leading(self) -> list[Anomaly]:
        """The members that give it its times: the strongest, and those near it in impact."""
        present = self.present
        return _leading(max(present, key=_strength), present) if present[1:] else present

    @property
    def core(self) -> list[Anomaly]:
        """What a verdict covers: the leading members, and alerts that began with one and keep to their times.

        The others are bystanders.
        """
        return _core(self.leading, self.present)

    def summarise(self) -> None:
        present = self.present
        self.size = len(present)
        if not present:
            self.view, self.open, self.firing = "gone", False, False
            self.ending = "muted" if any(x.ending == "muted" for x in self.members) else None
            return
        # It is its strongest member, widened by any others.
        lead = max(present, key=_strength) if self.size > 1 else present[0]
        self.entity, self.variable, self.cause = lead.entity, lead.variable, lead.cause
        self.alerted, self.firing, self.peak = lead.alerted, lead.firing, lead.peak
        self.expected, self.observed = lead.expected, lead.observed
        self.start, self.end, self.reach, self.episodes = lead.start, lead.end, lead.reach, 1
        self.impact, self.loss, self.measure = lead.impact, lead.loss, lead.measure
        leading, last, going = self._widen(lead, present) if self.size > 1 else (present, lead, lead.open)
        graded = severity_of(self.impact) if lead.variable else 0
        self.severity = graded if graded > lead.severity else lead.severity
        if self.window_start is not None and self.window_end is not None:
            grown = [member.end for member in leading if member.end > (member.reviewed_end or member.end)]
            self.start = self.window_start
            self.end = self.window_end if self.muted else max([self.window_end, *grown])
            self.reach = max(self.reach, self.end)
        self._follow_end(lead, last, going and not self.muted)
        if self.status == "unreviewed":
            self.view = "queue" if self.alerted else "held_back"
        else:
            self.view = "queue" if self.disputed else "reviewed"

    def _widen(self, lead: Anomaly, present: list[Anomaly]) -> tuple[list[Anomaly], Anomaly, bool]:
        """Gives the leading members, the member that ends last, and whether any goes on."""
        leading = _leading(lead, present)
        self._measure(lead, _core(leading, present))
        self.reach, self.episodes = max(map(_reach, present)), _episodes(lead, leading)
        self.start, self.end = min(map(_start, leading)), max(map(_end, leading))
        # A bystander keeps no page going, unless it is harm in its own right.
        going = leading + [x for x in present if x.severity and x.alerted]
        self.firing = any(map(_firing, going))
        return leading, max(going, key=_end), any(map(_open, going))

    def _measure(self, lead: Anomaly, core: Sequence[Anomaly]) -> None:
        """Its loss is that of the strongest member's KPI: an amount on all entities, a time on that one."""
        core = [x for x in core if (x.cause == "slide") == (lead.cause == "slide")]  # or it would count twice
        if core[1:]:
            alike = [x for x in core if x.variable == lead.variable and x.measure == lead.measure]
            timed = lead.measure.startswith(HOURS)
            self.loss = sum([x.loss for x in alike if not timed or x.entity == lead.entity])
            self.impact = _total(core)

    def _follow_end(self, lead: Anomaly, last: Anomaly, going: bool) -> None:
        """It has recovered only if both its strongest member and its last one have."""
        self.open = going and (self.alerted or self.verdict is not None)
        if going:
            self.ending = None
        elif self.status == "dismissed":
            self.ending = "dismissed" if self.reset_at is None else "new_normal"
        elif self.muted:
            self.ending = "recovered"  # the expert said when
        else:
            self.ending = last.ending if lead.ending in ("recovered", None) else lead.ending


def _leading(lead: Anomaly, members: list[Anomaly]) -> list[Anomaly]:
    own, other = lead.impact * MINOR**2, lead.impact * MINOR
    return [
        x
        for x in members
        if x.alerted == lead.alerted
        and (x.impact >= (own if x.variable == lead.variable else other) or x.breach or not x.measure)
    ]


def _core(leading: list[Anomaly], members: list[Anomaly]) -> list[Anomaly]:
    if len(leading) == len(members):
        return leading
    starts, end, led = sorted(map(_start, leading)), max(map(_end, leading)), set(map(id, leading))

    def accompanies(x: Anomaly) -> bool:
        nearest = bisect_left(starts, x.start - TOGETHER)
        together = nearest < len(starts) and starts[nearest] <= x.start + TOGETHER
        return together and 2 * (min(x.end, end) - max(x.start, starts[0])) >= x.end - x.start

    return [x for x in members if id(x) in led or (x.alerted == leading[0].alerted and accompanies(x))]


def _total(members: Sequence[Anomaly]) -> float:
    """Entities add up. One entity's KPIs mostly show the same loss, so each further one adds less."""
    series: dict[tuple[str, str], float] = defaultdict(float)
    for member in members:
        series[member.entity, member.variable] += member.impact
    squares: dict[str, float] = defaultdict(float)
    for (entity, _), impact in series.items():
        squares[entity] += impact**2
    return round(sum(map(sqrt, squares.values())), 6)


def _episodes(lead: Anomaly, members: Sequence[Anomaly]) -> int:
    """How often it came on the lead's entity. Another KPI that follows at once is the same episode."""
    count, end, variables = 0, -inf, set[str]()
    for x in sorted([x for x in members if x.entity == lead.entity], key=_start):
        if x.start > end + (0 if x.variable in variables else TOGETHER):
            count, variables = count + 1, set()
        end = max(end, x.end)
        variables.add(x.variable)
    return count

"""Which incidents are one, because one cause plausibly explains them.

Each function merges in place, and gives each incident that was absorbed with its keeper.
`groups` has each entity's group.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import takewhile
from operator import attrgetter

from kpiloop.domain.anomalies import FEED, LASTING, TOGETHER, Anomaly, Incident
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR

Merged = list[tuple[Incident, Incident]]
Harmful = Callable[[Incident], list[Anomaly]]

RECURS = 3 * DAY  # the longest pause in a recurring incident: a day for each time that it has come
PAUSE = 4 * HOUR  # the same for telemetry, where it is at most twice the time in alarm so far
WIDE, WIDE_SHARE = 3, 0.02  # a fault is wide on this many groups plus this share of all groups


def regroup(incidents: Sequence[Incident], groups: Mapping[str, str]) -> Merged:
    """Merge one group's incidents that began together, or of which one is a consequence of the other.

    A dismissed incident takes in nothing, or its verdict would silence what its expert never saw.
    """
    joinable = [one for one in incidents if one.status in ("unreviewed", "confirmed") and _is_joinable(one)]
    joinable.sort(key=lambda one: (one.start, -one.impact))
    links = {id(one): one.leading for one in joinable}  # the members that can draw others in
    merged: Merged = []

    def join(keeper: Incident, other: Incident, earlier: Incident, later: Incident) -> bool:
        ours, theirs = links[id(earlier)], links[id(later)]
        if not (_may_take(keeper, other) and _related(earlier, later, ours, theirs)):
            return False
        if later.alerted:
            strong = [x for x in theirs if x.severity]  # so weak anomalies form no chain
            links[id(keeper)] = ours + strong
            keeper.start, keeper.end = earlier.start, max([earlier.end, *map(attrgetter("end"), strong)])
        keeper.members += other.members
        other.members = []
        merged.append((other, keeper))
        return True

    running: list[Incident] = []
    for incident in (one for one in joinable if one.alerted):
        running = [one for one in running if one.end + TOGETHER >= incident.start]
        for index, earlier in enumerate(running):
            keeper, other = _keeper_first(earlier, incident)
            if join(keeper, other, earlier, incident):
                running[index] = keeper
                break
        else:
            running.append(incident)
    alerts = deque(sorted((x for x in joinable if x.alerted and x.members), key=attrgetter("start")))
    for incident in (one for one in joinable if not one.alerted):
        while alerts and alerts[0].end < incident.start:
            alerts.popleft()
        for alert in takewhile(lambda one: one.start <= incident.end, alerts):  # noqa: B023
            if join(alert, incident, alert, incident):
                break
    for incident in {id(one): one for pair in merged for one in pair}.values():
        incident.summarise()
        if incident.members and incident.group == FEED:
            incident.extent = max(incident.extent, _extent([incident], groups))
    return merged


def _extent(incidents: Sequence[Incident], groups: Mapping[str, str]) -> int:
    return len({groups.get(x.entity) for one in incidents for x in one.core})


def _related(one: Incident, other: Incident, ours: Sequence[Anomaly], theirs: Sequence[Anomaly]) -> bool:
    if one.cause == "slide" and other.cause == "deviation":
        return any(_is_explained(y, x) for x in ours for y in theirs)
    if one.cause in LASTING or other.cause in LASTING:
        return (one.cause, one.entity) == (other.cause, other.entity)
    if one.extent > 1 and other.extent > 1 and abs(other.start - one.start) > TOGETHER:
        return False  # among so many anomalies, two are always linked by chance
    for x in ours:
        for y in theirs:
            if _linked(x, y, x.start if x.severity or one.episodes > 1 else one.start):
                return True
    return False


def _linked(x: Anomaly, y: Anomaly, onset: int) -> bool:
    if x.entity == y.entity and "silent" in (x.cause, y.cause):  # nothing can overlap a silence
        return x.end + TOGETHER >= y.start and y.end + TOGETHER >= x.start and bool(x.severity)
    if x.end < y.start or y.end < x.start:
        return False
    return abs(y.start - onset) <= TOGETHER or bool(
        x.severity and x.entity == y.entity and x.start <= y.start
    )


def _is_explained(anomaly: Anomaly, slide: Anomaly) -> bool:
    """A slide comes to cross the alert line too. What is twice as bad has another cause."""
    if (
        anomaly.series != slide.series
        or anomaly.start > slide.end
        or not (anomaly.expected and slide.expected)
    ):
        return False
    left, slid = ((x.observed or 0) / (x.expected or 1) for x in (anomaly, slide))
    return left >= slid / 2 and abs(left - 1) <= 2 * abs(slid - 1)


def combine(incidents: Sequence[Incident], monitor: Monitor, groups: Mapping[str, str]) -> Merged:
    """Merge the alerts of a fault on many groups, and then those that keep coming back on one series.

    Nobody has seen the new ones, so they join no incident that has a verdict.
    """
    waiting = [x for x in incidents if _is_joinable(x) and x.alerted and not x.verdict and not x.window_start]
    waiting.sort(key=attrgetter("start", "id"))
    sudden = [one for one in waiting if one.cause not in LASTING]
    harmful = _harmful(monitor)
    merged = [*_follow_wide(sudden, groups), *_widen(sudden, harmful, groups), *_recur(waiting, harmful)]
    return merged + _resume(waiting) if monitor.kind == "telemetry" else merged


def _recur(waiting: Sequence[Incident], harmful: Harmful) -> Merged:
    """A second episode stands alone until it is over. It may yet turn out to be something else."""
    merged: Merged = []
    latest: dict[tuple[str, str, str], Incident] = {}
    successors: dict[int, Incident] = {}
    for incident in (one for one in waiting if one.members and one.group != FEED):
        keys = [(x.entity, x.variable, x.cause) for x in harmful(incident)]
        for earlier in filter(None, map(latest.get, keys)):
            while not earlier.members:
                earlier = successors[id(earlier)]
            soon = incident.start - earlier.end <= min(earlier.episodes * DAY, RECURS)
            settled = earlier.episodes > 1 or not incident.open
            if soon and settled and earlier is not incident and earlier.group == incident.group:
                keeper, other = _keeper_first(earlier, incident)
                merged += _merge(keeper, [other])
                incident = successors[id(other)] = keeper
        if (lead := (incident.entity, incident.variable, incident.cause)) in keys:
            latest[lead] = incident
    return merged


def _resume(waiting: Sequence[Incident]) -> Merged:
    """A lasting fault in telemetry pauses, as when two variables that have parted cross by chance."""
    merged: Merged = []
    latest: dict[str, tuple[Incident, int]] = {}  # with its time in alarm
    for incident in (one for one in waiting if one.members and one.cause == "deviation"):
        lasted = sum(x.end - x.start for x in incident.leading)
        earlier, before = latest.get(incident.entity, (None, 0))
        if earlier and incident.start - earlier.end <= min(2 * before, PAUSE):
            incident, other = _keeper_first(earlier, incident)
            merged += _merge(incident, [other])
            lasted += before
        latest[incident.entity] = incident, lasted
    return merged


def _follow_wide(waiting: Sequence[Incident], groups: Mapping[str, str]) -> Merged:
    """A wide fault takes in what it would have on each of its groups."""
    merged: Merged = []
    for wide in (one for one in waiting if one.group == FEED):
        links: dict[str | None, list[Anomaly]] = defaultdict(list)
        for member in wide.core:
            links[groups.get(member.entity)].append(member)
        later = (x for x in waiting if x.group in links and x.members and x.start >= wide.start - TOGETHER)
        if taken := [x for x in later if _related(wide, x, links[x.group], x.leading)]:
            merged += _merge(wide, taken)
    return merged


def _widen(waiting: Sequence[Incident], harmful: Harmful, groups: Mapping[str, str]) -> Merged:
    least = WIDE + int(WIDE_SHARE * len(set(groups.values())))
    alike: dict[tuple[str, str], list[Incident]] = defaultdict(list)
    for incident in (one for one in waiting if one.episodes == 1 and one.members):
        for symptom in {(x.cause, x.variable) for x in harmful(incident)}:
            alike[symptom].append(incident)
    merged: Merged = []
    for _, found in sorted(alike.items()):
        for index, first in enumerate(found):
            if not first.members:
                continue
            until, after = min(first.end, first.start + TOGETHER), index
            while after < len(found) and found[after].start <= until:
                after += 1
            wave = [x for x in found[index:after] if x.members]
            if len(wave) < (2 if FEED in map(attrgetter("group"), wave) else least):
                continue
            if (extent := _extent(wave, groups)) >= least:
                keeper, *others = sorted(wave, key=lambda one: (one.group != FEED, _seniority(one)))
                keeper.group, keeper.extent = FEED, extent
                merged += _merge(keeper, others)
    return merged


def _harmful(monitor: Monitor) -> Harmful:
    """A weak change that may be for the better says nothing about a common cause."""
    has_bad_side = cache(lambda name: monitor.variable(name).bad != "both")
    runs, telemetry = monitor.runs, monitor.kind == "telemetry"

    def members(incident: Incident) -> list[Anomaly]:
        if runs or (telemetry and incident.cause == "deviation"):
            return []
        return [x for x in incident.leading if x.severity or has_bad_side(x.variable) or x.breach]

    return members


def _is_joinable(incident: Incident) -> bool:
    return incident.view != "gone" and incident.cause != "dead_feed"


def _keeper_first(one: Incident, other: Incident) -> tuple[Incident, Incident]:
    return (other, one) if _seniority(other) < _seniority(one) else (one, other)


def _seniority(incident: Incident) -> tuple[bool, bool, int]:
    """The one with a verdict keeps its id, or else the one that was stored first."""
    return not incident.verdict, not incident.id, incident.id


def _may_take(keeper: Incident, other: Incident) -> bool:
    """With a verdict, only what is new: an incident that stands beside it was set apart."""
    return not other.verdict and not (keeper.verdict and other.id)


def _merge(keeper: Incident, others: Sequence[Incident]) -> Merged:
    for other in others:
        keeper.members += other.members
        other.members = []
        other.summarise()
    keeper.summarise()
    return [(other, keeper) for other in others]

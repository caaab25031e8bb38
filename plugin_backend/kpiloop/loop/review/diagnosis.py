"""What else moved with an anomaly: its entity's other KPIs, and the same KPI on the rest of its group."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from kpiloop.domain.anomalies import FEED, Anomaly, Cause, Incident
from kpiloop.domain.errors import Unavailable
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.traces import Series
from kpiloop.domain.words import counted
from kpiloop.loop.detect.history import history, locate
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.charts import MOST_STEPS, Scored, newest, scored
from kpiloop.loop.review.details import as_judged
from kpiloop.loop.review.views import Diagnosis, Related
from kpiloop.loop.update.examples import strongest
from kpiloop.store import incidents, monitors

Change = Literal["had no data", "fell to almost zero", "fell", "rose", "was mostly normal", ""]
SILENT: Change = "had no data"
LOST: Change = "fell to almost zero"
NORMAL: Change = "was mostly normal"
OF_CAUSE: dict[Cause, Change] = {"silent": SILENT, "chronic": ""}  # a chronic cell has not changed
DOWN = {LOST, "fell"}
ALMOST_ZERO = 0.05  # of what was expected
# A change counts from this share of the anomaly's time. Nights, when a fall cannot show, may be half of it.
MUCH = 1 / 4
CHECKED_NEIGHBOURS, SHOWN, POINTS = 17, 3, 400


def diagnose(loop: Loop, number: int, anomaly: int | None, start: int | None, end: int | None) -> Diagnosis:
    """About one anomaly of an incident, by default the strongest. The times are those of the charts."""
    with loop.store.read() as db:
        name, incident = incidents.get(db, number)
        scorer, members = loop.scorers[name], strongest(incident)
        member = next((x for x in members if x.id == anomaly), members[0] if members else None)
        if member is None or scorer.monitor.kind != "kpi" or member.cause == "dead_feed":
            return Diagnosis(summary="", since=None, related=[])
        group = monitors.entity(db, name, member.entity).group
        others = [one for one in monitors.in_group(db, name, group) if one != member.entity]
        member, step = as_judged(incident, member), scorer.monitor.step
        beside = incidents.recent(db, name, [group, FEED], member.start, member.end)
    alerts = _alerts(incident, beside, member, step)
    kpi = member.variable or scorer.detector.variables[0]
    checked = sorted(others, key=lambda one: Series(one, member.variable) not in alerts)[:CHECKED_NEIGHBOURS]
    end = (member.end if end is None else end) + step
    last = max(end, member.end + step)
    start = max(member.start if start is None else start, last - MOST_STEPS * step)
    first = max(min(start, member.start), last - MOST_STEPS * step)
    try:
        seen = {one: _read(scorer, one, kpi, first, last) for one in checked}
        seen[member.entity] = _read(scorer, member.entity, "", first, last)
    except Unavailable:  # the main chart says why
        return Diagnosis(summary="", since=None, related=[])

    def change(entity: str, variable: str) -> Change:
        alert = alerts.get(Series(entity, variable))
        return (alert and _alerted_change(alert)) or _change(seen[entity], variable, member)

    def related(entity: str, variable: str) -> Related:
        chart = seen[entity].chart(variable, start, end, POINTS)
        return Related(entity=entity, variable=variable, change=change(entity, variable), chart=chart)

    variables = sorted(
        seen[member.entity].grid.variables, key=lambda x: Series(member.entity, x) not in alerts
    )
    moved = [x for x in variables if x != kpi and change(member.entity, x) not in (NORMAL, SILENT, "")]
    own = OF_CAUSE.get(member.cause, change(member.entity, kpi))
    theirs = [change(one, kpi) for one in checked]
    onsets = [x.start for one in checked if (x := alerts.get(Series(one, member.variable)))]
    together = 0 < len(onsets) == len(others) and all(abs(at - member.start) <= step for at in onsets)
    everywhere = together and all(_alike(own, one) for one in theirs)
    changed = [one for one, did in zip(checked, theirs, strict=True) if did not in ("", NORMAL)]
    # Two that did nothing are enough to compare with.
    shown = list(dict.fromkeys([*changed, *checked]))[: SHOWN if len(changed) >= SHOWN else SHOWN - 1]
    return Diagnosis(
        summary=_summary(scorer.monitor, member, group, own, theirs, len(checked) < len(others)),
        since=min(member.start, *onsets) if everywhere else None,
        related=[
            *(related(member.entity, variable) for variable in moved[:SHOWN]),
            *(related(entity, kpi) for entity in shown),
        ],
    )


def _alerts(
    incident: Incident, beside: Sequence[Incident], member: Anomaly, step: int
) -> dict[Series, Anomaly]:
    """For each series, the strongest alert at the member's time. The incident's own come first."""

    def share(other: Anomaly) -> float:
        both = min(other.end, member.end) - max(other.start, member.start)
        return (both + step) / (member.end - member.start + step)

    own = [x for x in strongest(incident) if share(x) > 0]
    others = [x for one in beside for x in strongest(one) if share(x) >= MUCH]
    during = [x for x in (*own, *others) if x.alerted and x.cause != "chronic"]
    return {x.series: x for x in reversed([member, *during])}


def _read(scorer: Scorer, name: str, variable: str, start: int, end: int) -> Scored:
    entity, feed = locate(scorer, name)
    return scored(
        scorer, feed, history(scorer, feed, entity, variable, start, min(end, newest(scorer, feed)))
    )


def _direction(observed: float, expected: float) -> Change:
    if observed > expected:
        return "rose"
    return LOST if 0 <= observed <= ALMOST_ZERO * expected else "fell"


def _alerted_change(alert: Anomaly) -> Change:
    if alert.observed is None or alert.expected is None or alert.observed == alert.expected:
        return ""
    return _direction(alert.observed, alert.expected)


def _change(series: Scored, variable: str, during: Anomaly) -> Change:
    """What most of its samples did. Empty if they disagree, or there is no baseline to judge them by."""
    _, observed, expected, spread = series.between(variable, during.start, during.end + series.grid.step)
    if np.isnan(observed).all():
        return SILENT
    residual, half = observed - expected, len(observed) / 2
    for beyond in residual > spread, residual < -spread:
        if beyond.sum() >= half:
            known = ~np.isnan(residual)
            return _direction(float(observed[known].mean()), float(expected[known].mean()))
    return NORMAL if (np.abs(residual) <= spread).mean() > 1 - MUCH else ""


def _alike(one: Change, other: Change) -> bool:
    return one == other or {one, other} <= DOWN


def _summary(
    monitor: Monitor, member: Anomaly, group: str, own: Change, theirs: Sequence[Change], partly: bool
) -> str:
    if own in ("", NORMAL):
        return ""
    alike = [one for one in theirs if _alike(own, one)]
    verb = "fell" if own == LOST and "fell" in alike else own
    what = "No data from" if own == SILENT else f"{member.variable} {verb} on"
    noun = "cell" if any("cell" in tag.lower() for tag in monitor.entity) else "entity"
    checked = " checked" * partly
    if alike:
        some = (
            "all" if len(alike) == len(theirs) else f"{'at least ' * ('' in theirs)}{len(alike) + 1} of the"
        )
        return f"{what} {some} {counted(len(theirs) + 1, noun)}{checked} {'at' if partly else 'of'} {group}"
    # Of the neighbours, a change says more than none.
    known = Counter(one for one in theirs if one not in ("", NORMAL, SILENT)) or Counter(
        x for x in theirs if x
    )
    if not known:
        return f"{what} {member.entity}"
    neighbours = f"{'the' if partly else 'its'} {len(theirs)} neighbours{checked}"
    if len(theirs) == 1:
        neighbours = "its neighbour"
    if own == SILENT:
        return f"No data from {member.entity}{' only' * (not partly)}; {neighbours} still reported"
    theirs_did, count = known.most_common(1)[0]
    which = neighbours if count == len(theirs) else f"{count} of {neighbours}"
    only = " only" * (not partly and not {"", SILENT} & {*theirs})
    return f"{what} {member.entity}{only}; on {which} it {theirs_did}"

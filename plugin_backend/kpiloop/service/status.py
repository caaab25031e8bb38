"""How the monitors are doing."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row

from kpiloop.domain.time import SECOND, iso, roughly
from kpiloop.domain.workers import Worker
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.details import tag_keys
from kpiloop.loop.review.views import (
    Delivery,
    Health,
    MonitorStatus,
    MonitorView,
    State,
    Unscored,
    VariableView,
    WorkerView,
)
from kpiloop.store import incidents, monitors, renaming


def describe(loop: Loop, name: str) -> MonitorView:
    monitor = loop.monitors[name]
    with loop.store.read() as db:
        state, tags = monitors.state(db, name), tag_keys(db, monitor)
    variables = [VariableView(name=one, unit=monitor.variable(one).unit) for one in state.variables or ()]
    return MonitorView(
        name=name,
        kind=monitor.kind,
        step=monitor.step,
        tags=tags,
        variables=variables,
        newest=state.newest,
    )


def health(loop: Loop) -> Health:
    listed = []
    with loop.store.read() as db:
        warnings = renaming.unused_verdicts(db, list(loop.monitors))
        for name in loop.monitors:
            state = monitors.state(db, name)
            unscored = [Unscored(entity=x[0], variable=x[1], why=x[2]) for x in monitors.unscored(db, name)]
            since = _stale_since(db, loop, name, state.newest)
            word, problem = _judge(loop, name, state, since)
            if word == "ok" and (problem := _unwatched(unscored)):
                word = "partial"
            listed.append(
                MonitorStatus(
                    name=name,
                    state=word,
                    problem=problem,
                    stale=since is not None,
                    late_samples=state.late_samples or 0,
                    too_late_samples=state.too_late_samples or 0,
                    last_cycle=state.cycled,
                    seconds=state.seconds,
                    newest=state.newest,
                    progress=state.progress,
                    ready=None if state.progress is None else state.ready,
                    workers=[WorkerView.of(Worker(*one)) for one in state.workers or ()],
                    error=state.error or "",
                    series=state.series or 0,
                    unscored_count=state.unscored_count or 0,
                    unscored=unscored,
                )
            )
        deliveries = [Delivery.of(row) for row in monitors.all_deliveries(db)]
    return Health(monitors=listed, deliveries=deliveries, warnings=warnings)


def _stale_since(db: Connection, loop: Loop, name: str, newest: int | None) -> int | None:
    """A recording has all the samples that it will ever have."""
    monitor, live = loop.monitors[name], loop.scorers[name].live
    if newest is None or (live and loop.clock() - newest >= monitor.late_window + monitor.step):
        return newest or 0
    return incidents.dead_since(
        db, name
    )  # `newest` follows the few that are left, once the rest are long gone


def _unwatched(unscored: Sequence[Unscored]) -> str:
    """What is lacking on every entity."""
    return " ".join([f"{x.why[0].upper()}{x.why[1:]}." for x in unscored if not x.entity][:3])


def _judge(loop: Loop, name: str, state: Row[Any], stale_since: int | None) -> tuple[State, str]:
    monitor, live = loop.monitors[name], loop.scorers[name].live
    if state.error:
        return "failing", state.error
    if state.progress is not None or state.cycled is None:
        left = "" if state.progress is None else f", in about {roughly((state.ready or 0) - loop.clock())}"
        return "starting", f"It is reading its history, and scores no new samples until that is done{left}."
    if live and loop.clock() - state.cycled > monitor.cycle_timeout + (state.seconds or 0) * SECOND:
        return "failing", f"No cycle has ended since {iso(state.cycled)}. See kpiloop's log."
    if stale_since is not None and monitor.runs:
        return "idle", "No run is under way."
    if state.newest is None:
        return (
            "stale",
            "It has found no samples. Check measurement and where in the config, and what writes them.",
        )
    if stale_since is not None:
        advice = (
            "Check what writes them to InfluxDB. If they always come this late, raise late in the config."
        )
        return "stale", f"Most entities have sent no samples since {iso(stale_since)}. {advice}"
    if not monitor.runs and state.unscored_count >= state.series:
        return "training", "It scores no series yet. The list of series that are not scored says why."
    return "ok", ""

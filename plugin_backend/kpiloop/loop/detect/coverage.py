"""Which series are not scored, and why."""

from collections.abc import Sequence

import numpy as np

from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import format_duration, iso
from kpiloop.domain.words import some
from kpiloop.domain.works import Works, under_works
from kpiloop.loop.detect.shard import SCORED, SEEN
from kpiloop.loop.detect.stream import Stream

LISTED = 200


def unscored(stream: Stream, planned: Sequence[Works], since: int) -> tuple[int, list[tuple[str, str, str]]]:
    """How many series have had no score since this time, and the entity, variable and reason of the first."""
    rows, columns = np.nonzero(stream.latest[:, :, SCORED] < since)
    listed, training = [], format_duration(stream.detector.training)
    for row, column in zip(rows[:LISTED].tolist(), columns[:LISTED].tolist(), strict=True):
        entity, variable, seen = (
            stream.entities[row],
            stream.variables[column],
            stream.latest[row, column, SEEN],
        )
        settings = stream.monitor.variable(variable)
        if under_works(planned, [entity], since, stream.monitor.gap, [variable]).any():
            why = "under planned works"
        elif seen >= since:
            why = f"too little history or too few samples: the detector first trains on {training}"
        else:
            why = "no samples" if np.isinf(seen) else f"no samples since {iso(int(seen))}"
            if settings.denominator and stream.monitor.kind == "telemetry":
                why += f" with {settings.denominator} of at least {settings.min_volume:g}"
        listed.append((entity.name, variable, why))
    return len(rows), listed


def stopped(stream: Stream, planned: Sequence[Works]) -> list[str]:
    """Names the variables that no entity reports while others go on. No incident shows these."""
    monitor, entities, newest = stream.monitor, stream.entities, stream.last_samples.max(initial=-np.inf)
    if monitor.runs or np.isinf(newest):
        return []
    since: dict[str, float] = {}
    for name, (before, last) in zip(stream.detector.variables, stream.last_samples.tolist(), strict=True):
        interval = last - before if np.isfinite(before) else 0  # it may be sampled more slowly than the rest
        # One that was never seen, and that the config does not name, is a relic in the database.
        expected = np.isfinite(last) or name in monitor.variables
        if expected and newest - last > monitor.gap + 2 * interval:
            muted = under_works(planned, entities, int(newest), monitor.step, [name] * len(entities))
            since |= {} if muted.all() else {name: last + monitor.step}
    if not since:
        return []
    latest = max(since.values())
    when = f"since {iso(int(latest))}" if np.isfinite(latest) else "in the history that was read"
    advice = "check the collector, or add what is gone for good to exclude"
    return [f"no entity has had a sample of {some([*since], 5)} {when}; {advice}"]


def runs_hint(monitor: Monitor) -> str:
    """For files that are too short for a telemetry stream to train on."""
    streams = monitor.kind == "telemetry" and not monitor.runs
    return ". If the files are separate runs, such as flights, pass --nominal-runs" if streams else ""

"""Which series are not scored, and why."""

from collections.abc import Sequence

import numpy as np

from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import format_duration, iso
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


def runs_hint(monitor: Monitor) -> str:
    """For files that are too short for a telemetry stream to train on."""
    streams = monitor.kind == "telemetry" and not monitor.runs
    return ". If the files are separate runs, such as flights, pass --nominal-runs" if streams else ""

"""Which series are not scored, and why."""

import numpy as np

from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import format_duration, iso
from kpiloop.loop.detect.feedback import Feedback
from kpiloop.loop.detect.shard import NEVER, SCORED, SEEN
from kpiloop.loop.detect.stream import Stream

LISTED = 200


def unscored(stream: Stream, feedback: Feedback, since: int) -> tuple[int, list[tuple[str, str, str]]]:
    """How many series have had no score since this time, and the entity, variable and reason of the first."""
    rows, columns = np.nonzero(stream.track[:, :, SCORED] < since)
    listed, training = [], format_duration(stream.detector.training)
    for row, column in zip(rows[:LISTED].tolist(), columns[:LISTED].tolist(), strict=True):
        entity, variable, seen = (
            stream.entities[row],
            stream.variables[column],
            int(stream.track[row, column, SEEN]),
        )
        settings = stream.monitor.variable(variable)
        if any(
            works.end > since and works.start < stream.frontier and works.cover(entity)
            for works in feedback.works
        ):
            why = "under planned works"
        elif seen >= since and seen != NEVER:
            why = f"too little history or too few samples: the detector first trains on {training}"
        else:
            why = "no samples" if seen == NEVER else f"no samples since {iso(seen)}"
            if settings.denominator:
                why += f" with {settings.denominator} of at least {settings.min_volume:g}"
        listed.append((entity.name, variable, why))
    return len(rows), listed


def runs_hint(monitor: Monitor) -> str:
    """For files that are too short for a telemetry stream to train on."""
    streams = monitor.kind == "telemetry" and not monitor.runs
    return ". If the files are separate runs, such as flights, pass --nominal-runs" if streams else ""

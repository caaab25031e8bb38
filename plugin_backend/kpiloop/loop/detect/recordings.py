"""The loop with no store and no verdicts: anomalies in recordings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from kpiloop import detectors
from kpiloop.domain.anomalies import Anomaly, Incident
from kpiloop.domain.grid import Grid
from kpiloop.domain.grouping import combine, regroup
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.traces import Series
from kpiloop.learning.model import Model
from kpiloop.loop.detect.coverage import unscored
from kpiloop.loop.detect.feedback import Feedback
from kpiloop.loop.detect.feeds import Feed, Reader
from kpiloop.loop.detect.nominal import Nominal
from kpiloop.loop.detect.stream import Stream


@dataclass
class Detection:
    incidents: list[Incident] = field(default_factory=list)  # the alerted ones
    series: int = 0
    never_scored: int = 0
    gaps: list[int] = field(default_factory=list)  # how long each stretch is in which no entity has a sample
    reasons: list[tuple[str, str, str]] = field(default_factory=list)  # of some that were never scored
    contributors: dict[tuple[str, int], str] = field(default_factory=dict)  # by telemetry's entity and start


def detect(
    monitor: Monitor, grids: Sequence[Grid], advance: Callable[[int], None] = lambda values: None
) -> Detection:
    """`advance` is told how many more values have been scored."""
    detection, feeds = Detection(), [Feed.of(grid) for grid in grids]
    groups: dict[str, list[Incident]] = {}
    nominals: dict[tuple[str, ...], Nominal] = {}
    for feed, whole in zip(feeds, grids, strict=True):
        if whole.variables not in nominals:
            alike = [one for one in feeds if one.source.variables() == whole.variables]
            nominals[whole.variables] = Nominal(monitor, detectors.with_harm(monitor, whole.variables), alike)
        nominal = nominals[whole.variables]
        model = Model(thresholds=nominal.detector.thresholds)
        stream = Stream(monitor, nominal.detector, whole.start, nominal.begin)
        # An anomaly that spans slices is found in each, and the last has it whole.
        found: dict[tuple[str, str, str, int], tuple[str, Anomaly]] = {}
        chronic: dict[Series, int] = {}
        for grid in Reader(feed, monitor, whole.values[:, 0].size).slices(whole.start, whole.end):
            scan = stream.scan(grid, grid.end, grid.end, model, Feedback(), live=False)
            for anomaly, _, onset, trace in scan.findings(model, monitor, held_back=False):
                if monitor.kind == "telemetry" and trace is not None:
                    detection.contributors[anomaly.entity, anomaly.start] = scan.traces[trace].contributors()
                group = monitor.group_of(stream.entities[stream.rows[anomaly.entity]])
                if anomaly.cause == "chronic":  # a slice knows only its own days
                    before = found.get(
                        (*anomaly.series, "chronic", onset := chronic.get(anomaly.series, onset))
                    )
                    anomaly.start = before[1].start if before else anomaly.start
                    chronic[anomaly.series] = onset
                found[*anomaly.series, anomaly.cause, onset] = group, anomaly
            advance(whole.values[:, 0].size * grid.length)
        for group, anomaly in found.values():
            incident = Incident(group, members=[anomaly])
            incident.summarise()
            groups.setdefault(group, []).append(incident)
        missing = (np.diff(whole.reported) - 1) * whole.step
        detection.gaps += [] if monitor.runs else missing[missing > monitor.gap].tolist()
        count, reasons = unscored(stream, [], since=whole.start)
        detection.series += stream.series
        detection.never_scored += count
        detection.reasons += reasons
    for incidents in groups.values():
        regroup(incidents)
    every = [incident for incidents in groups.values() for incident in incidents]
    combine(every, monitor, {x.name: monitor.group_of(x) for grid in grids for x in grid.entities})
    detection.incidents = [incident for incident in every if incident.members]
    return detection

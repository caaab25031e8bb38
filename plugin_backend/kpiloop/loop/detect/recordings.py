"""The loop with no store and no verdicts: anomalies in recordings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from kpiloop import detectors
from kpiloop.domain.anomalies import Anomaly, Incident, regroup
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor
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
            nominals[whole.variables] = Nominal(monitor, detectors.build(monitor, whole.variables), alike)
        nominal = nominals[whole.variables]
        model = Model(thresholds=nominal.detector.thresholds)
        stream = Stream(monitor, nominal.detector, whole.start, nominal.begin)
        # An anomaly that spans slices is found in each, and the last has it whole.
        found: dict[tuple[str, str, str, int], tuple[str, Anomaly]] = {}
        for grid in Reader(feed, monitor, whole.values[:, 0].size).slices(whole.start, whole.end):
            scan = stream.scan(grid, grid.end, grid.end, model, Feedback(), live=False)
            for anomaly, _, onset, _ in scan.findings(model, monitor.step, held_back=False):
                group = monitor.group_of(stream.entities[stream.rows[anomaly.entity]])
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
        for keeper in {id(keeper): keeper for _, keeper in regroup(incidents)}.values():
            keeper.summarise()
        detection.incidents += [incident for incident in incidents if incident.members]
    return detection

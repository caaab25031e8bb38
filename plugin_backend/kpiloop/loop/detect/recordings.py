"""The loop with no store and no verdicts: anomalies in recordings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from kpiloop import detectors
from kpiloop.domain.anomalies import Anomaly, Incident
from kpiloop.domain.grid import Grid, Recording
from kpiloop.domain.grouping import combine, regroup
from kpiloop.domain.monitor import Monitor
from kpiloop.learning.model import Model
from kpiloop.loop.detect.coverage import unscored
from kpiloop.loop.detect.feedback import Feedback
from kpiloop.loop.detect.feeds import Feed, Reader
from kpiloop.loop.detect.nominal import Nominal
from kpiloop.loop.detect.stream import Stream

Contributors = dict[tuple[str, int], str]  # of a telemetry anomaly, by its entity and start


@dataclass
class Detection:
    incidents: list[Incident] = field(default_factory=list)  # the alerted ones
    series: int = 0
    never_scored: int = 0
    gaps: list[int] = field(default_factory=list)  # how long each stretch is in which no entity has a sample
    reasons: list[tuple[str, str, str]] = field(default_factory=list)  # of some that were never scored
    contributors: Contributors = field(default_factory=dict)

    def note_coverage(self, stream: Stream, grid: Grid) -> None:
        missing = (np.diff(grid.reported) - 1) * grid.step
        self.gaps += [] if stream.monitor.runs else missing[missing > stream.monitor.gap].tolist()
        count, reasons = unscored(stream, [], since=grid.start)
        self.series += stream.series
        self.never_scored += count
        self.reasons += reasons


def detect(
    monitor: Monitor, grids: Sequence[Grid], advance: Callable[[int], None] = lambda values: None
) -> Detection:
    """`advance` is told how many more values have been scored."""
    detection, groups = Detection(), defaultdict[str, list[Incident]](list)
    feeds = [Feed(Recording(grid), extent=(grid.start, grid.end)) for grid in grids]
    nominals: dict[tuple[str, ...], Nominal] = {}
    owners: dict[str, str] = {}  # each entity's group
    for feed, whole in zip(feeds, grids, strict=True):
        if whole.variables not in nominals:
            alike = [one for one in feeds if one.source.variables() == whole.variables]
            nominals[whole.variables] = Nominal(monitor, detectors.with_harm(monitor, whole.variables), alike)
        nominal = nominals[whole.variables]
        stream = Stream(monitor, nominal.detector, whole.start, nominal.begin)
        owners |= {entity.name: monitor.group_of(entity) for entity in whole.entities}
        for anomaly in _alerts(stream, feed, whole, detection.contributors, advance):
            incident = Incident(owners[anomaly.entity], members=[anomaly])
            incident.summarise()
            groups[incident.group].append(incident)
        detection.note_coverage(stream, whole)
    for incidents in groups.values():
        regroup(incidents, owners)
    every = [incident for incidents in groups.values() for incident in incidents if incident.members]
    combine(every, monitor, owners)
    detection.incidents = [incident for incident in every if incident.members]
    return detection


def _alerts(
    stream: Stream, feed: Feed, whole: Grid, contributors: Contributors, advance: Callable[[int], None]
) -> Iterable[Anomaly]:
    """An anomaly that spans slices is found in each, and the last has it whole."""
    monitor, model, width = (
        stream.monitor,
        Model(thresholds=stream.detector.thresholds),
        whole.values[:, 0].size,
    )
    found: dict[tuple[str, str, str, int], Anomaly] = {}
    for grid in Reader(feed, monitor, width).slices(whole.start, whole.end):
        scan = stream.scan(grid, grid.end, grid.end, model, Feedback(), live=False)
        for anomaly, _, onset, trace in scan.findings(model, monitor, held_back=False):
            key = anomaly.entity, anomaly.variable, anomaly.cause, 0 if anomaly.cause == "chronic" else onset
            if anomaly.cause == "chronic" and key in found:  # a slice knows only its own days
                anomaly.start = found[key].start
            found[key] = anomaly
            if not anomaly.variable and trace is not None:
                contributors[anomaly.entity, anomaly.start] = scan.traces[trace].contributors()
        advance(width * grid.length)
    return found.values()

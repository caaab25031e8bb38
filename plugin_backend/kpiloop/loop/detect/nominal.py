"""The state from which a new entity starts: blank, or trained on what the config calls nominal."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from threading import Lock
from typing import NamedTuple

import numpy as np

from kpiloop.detectors.contract import Detector, State
from kpiloop.domain.arrays import Floats, Ints
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Entity
from kpiloop.domain.monitor import Monitor
from kpiloop.loop.detect.feeds import Feed, Reader
from kpiloop.loop.detect.shard import take

FEWEST = 32  # samples of an entity in the nominal period


class Stretch(NamedTuple):
    values: Floats  # time x variables
    times: Ints


class Nominal:
    def __init__(self, monitor: Monitor, detector: Detector, feeds: Sequence[Feed]) -> None:
        self.monitor, self.detector, self.feeds = monitor, detector, feeds
        self.shared: State = {}  # what every run starts from
        self._lock = Lock()

    def begin(self, entities: Sequence[Entity]) -> State:
        if self.monitor.runs:
            with self._lock:
                self.shared = self.shared or self._from_runs()
            return take(self.shared, [0] * len(entities))
        if self.monitor.nominal is None:
            return self.detector.fresh(len(entities))
        # An entity that is newer than the nominal period, or hardly in it, trains on its own first samples.
        nominal = {name: one for name, one in self._stretches().items() if len(one.times) >= FEWEST}
        states = [
            self._from_period(nominal[one.name]) if one.name in nominal else self.detector.fresh(1)
            for one in entities
        ]
        return {name: np.concatenate([state[name] for state in states]) for name in states[0]}

    def _from_period(self, stretch: Stretch) -> State:
        clock = self.monitor.calendar.clock(stretch.times, self.monitor.step)
        return self.detector.trained_on_period(stretch.values, clock)

    def _from_runs(self) -> State:
        monitor, stretches = self.monitor, self._stretches()

        def named(patterns: Sequence[str]) -> list[str]:
            return [name for name in stretches if any(fnmatchcase(name, one) for one in patterns)]

        anomalous = named(monitor.anomalous_runs)
        nominal = [name for name in named(monitor.nominal_runs or ("*",)) if name not in anomalous]
        if not nominal:
            raise InvalidInput(
                f"{monitor.name}: found no nominal run to train on; check nominal and nominal_runs"
            )
        if monitor.anomalous_runs and not anomalous:
            raise InvalidInput(f"{monitor.name}: found no anomalous run; check nominal and anomalous_runs")
        state = self.detector.trained(
            *([stretches[name].values for name in names] for names in (nominal, anomalous))
        )
        return self.detector.rewound(state)  # a run learns nothing more, so it need not carry the means to

    def _stretches(self) -> dict[str, Stretch]:
        """Each entity's nominal samples."""
        pieces: dict[str, list[Stretch]] = {}
        for feed in self.feeds:
            period = self.monitor.nominal.span(self.monitor.timezone) if self.monitor.nominal else feed.extent
            if period is not None:
                start, end = (feed.floor(self.monitor, moment) for moment in period)
                if feed.extent:
                    start, end = max(start, feed.extent[0]), min(end, feed.extent[1])
                for grid in Reader(feed, self.monitor, 0).slices(start, end) if start < end else ():
                    for entity, values in zip(grid.entities, grid.values, strict=True):
                        seen = ~np.isnan(values).all(axis=1)
                        pieces.setdefault(entity.name, []).append(Stretch(values[seen], grid.times[seen]))
        return {
            name: Stretch(*map(np.concatenate, zip(*pieces[name], strict=True))) for name in sorted(pieces)
        }

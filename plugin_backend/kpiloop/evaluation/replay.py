"""The loop over labelled history, a day at a time, with a simulated expert."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from kpiloop import detectors
from kpiloop.domain.anomalies import Decision
from kpiloop.domain.arrays import Flags
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, WEEK, format_duration
from kpiloop.domain.traces import Series
from kpiloop.domain.verdicts import Window
from kpiloop.evaluation.expert import ADDITIONS, Expert, Truth
from kpiloop.evaluation.metrics import Quality, runs
from kpiloop.loop.detect.coverage import runs_hint
from kpiloop.loop.detect.cycle import cycle
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.detect.shard import SCORED
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.progress import progress
from kpiloop.loop.review.views import Progress
from kpiloop.store import incidents
from kpiloop.store.database import Store


class Labelled(NamedTuple):
    """Entities with the same first sample."""

    grid: Grid
    labels: Flags  # entities x time, or entities x time x variables


@dataclass
class SimulatedClock:
    now: int

    def __call__(self) -> int:
        return self.now


class Alerts:
    """Which samples were alerted while they were the newest, from the decision log alone."""

    def __init__(self, truths: dict[str, Truth]) -> None:
        self.truths, self.read = truths, 0
        self.flags: dict[Series, Flags] = {}
        self._firing: dict[int, Decision] = {}

    def follow(self, decisions: Sequence[Decision], now: int) -> None:
        self.read += len(decisions)
        for decision in decisions:
            if decision.on:
                self._firing[decision.anomaly] = decision
            elif began := self._firing.pop(decision.anomaly, None):
                self._mark(began, decision.at)
        for began in self._firing.values():
            self._mark(
                began, now + self.truths[began.entity].offset - self.truths[began.entity].grid.step + 1
            )

    def of(self, series: Series) -> Flags:
        """With no variable, those of any of the entity's series."""
        grid = self.truths[series.entity].grid
        names = (series.variable,) if series.variable else ("", *grid.variables)
        found = [self.flags[key] for name in names if (key := Series(series.entity, name)) in self.flags]
        return found[0] if len(found) == 1 else np.logical_or.reduce([np.zeros(grid.length, bool), *found])

    def during(self, series: Series, window: Window) -> bool:
        grid = self.truths[series.entity].grid
        return bool(self.of(series)[grid.index(window.start) : grid.index(window.end + 1)].any())

    def intervals(self) -> Iterator[tuple[str, str, int, int]]:
        """The entity, variable, and first and last sample of each alert after the warm-up."""
        for series, flags in sorted(self.flags.items()):
            truth = self.truths[series.entity]
            known = truth.known[truth.known >= truth.grid.index(truth.scored_from)]
            times = truth.grid.start + known * truth.grid.step
            yield from (
                (*series, int(times[first]), int(times[last - 1])) for first, last in runs(flags[known])
            )

    def _mark(self, began: Decision, until: int) -> None:
        grid, series = self.truths[began.entity].grid, Series(began.entity, began.variable)
        if series not in self.flags:
            self.flags[series] = np.zeros(grid.length, bool)
        self.flags[series][grid.index(began.at) : grid.index(until)] = True


@dataclass(frozen=True)
class Result:
    monitor: Monitor
    start: int  # by the loop's clock, on which every entity starts together
    warmup: int
    days: int  # the warm-up included
    alerts: Alerts
    progress: Progress

    def quality(
        self, entity: str | None = None, since: int | None = None, until: int | None = None
    ) -> Quality:
        """Summed over all entities, or of one; after the warm-up, or between two times since the start."""
        parts = []
        for name, truth in self.alerts.truths.items():
            if entity in (None, name) and not self.monitor.is_nominal(truth.grid.entities[0]):
                grid = truth.grid
                edges = (
                    grid.index(grid.start + at)
                    for at in (self.warmup if since is None else since, until or self.days * DAY)
                )
                known = truth.known[slice(*np.searchsorted(truth.known, list(edges)))]
                for column, variable in enumerate(grid.variables if truth.labels.shape[1] > 1 else [""]):
                    parts.append(
                        Quality.of(self.alerts.of(Series(name, variable))[known], truth.labels[known, column])
                    )
        return Quality.total(parts)


def replay(
    monitor: Monitor,
    data: Sequence[Labelled],
    warmup: int = WEEK,
    budget: int = 10,
    seed: int = 0,
    mistakes: float = 0,
    additions: int = ADDITIONS,
    each_day: Callable[[Loop, int, int], None] = lambda loop, day, days: None,
) -> Result:
    """`budget` is the expert's actions a day. `each_day` is called after each day's update."""
    start, longest = min(grid.start for grid, _ in data), max(grid.end - grid.start for grid, _ in data)
    if longest <= warmup:
        advice = f"lower --warmup{runs_hint(monitor)}"
        raise InvalidInput(f"too little history: all {format_duration(longest)} lie in the warm-up; {advice}")
    monitor = _for_replay(monitor, warmup, budget, seed)
    truths = {
        entity.name: Truth(
            grid.of(slice(row, row + 1)),
            labels[row].reshape(grid.length, -1),
            grid.start - start,
            grid.start + warmup,
        )
        for grid, labels in data
        for row, entity in enumerate(grid.entities)
    }
    clock, alerts, days = SimulatedClock(start), Alerts(truths), -(-longest // DAY)
    with scratch_store() as store:
        loop = Loop(store, [(monitor, [Feed.of(grid, grid.start - start) for grid, _ in data])], clock)
        scorer, updater = loop.scorers[monitor.name], loop.updaters[monitor.name]
        updater.keeps_samples = False  # the files outlast the store
        expert = Expert(loop, monitor, truths, alerts.during, seed, mistakes, additions)
        scored = False
        for day in range(1, days + 1):
            clock.now = start + day * DAY
            cycle(scorer)
            scored = scored or any(np.isfinite(x.latest[:, :, SCORED]).any() for x in scorer.streams.values())
            with store.read() as db:
                alerts.follow(incidents.decision_log(db, alerts.read), clock.now)
            if budget and warmup < day * DAY and day < days:
                expert.shift(budget)
                updater.update()
            each_day(loop, day, days)
        if not scored:
            training = format_duration(scorer.detector.training)
            raise InvalidInput(
                f"too little history: the detector first trains on {training}{runs_hint(monitor)}"
            )
        return Result(monitor, start, warmup, days, alerts, progress(loop, monitor.name))


@contextmanager
def scratch_store() -> Iterator[Store]:
    with (
        TemporaryDirectory(prefix="kpiloop-") as folder,
        closing(Store(Path(folder), durable=False)) as store,
    ):
        yield store


def _for_replay(monitor: Monitor, warmup: int, budget: int, seed: int) -> Monitor:
    """The warm-up is a telemetry monitor's nominal period."""
    if warmup and detectors.trains_by_default(monitor):
        monitor = detectors.with_training(monitor, warmup)
    learning = monitor.learning.model_copy(update={"budget": budget, "seed": seed})
    return monitor.model_copy(update={"learning": learning})

"""A simulated expert: the only one who sees the labels, and only up to now."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from kpiloop.domain.anomalies import Anomaly, Incident
from kpiloop.domain.arrays import Flags, Ints
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.traces import Series
from kpiloop.domain.verdicts import Opinion, Window
from kpiloop.evaluation.metrics import runs
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.queue import queue
from kpiloop.loop.review.verdicts import record
from kpiloop.loop.update.examples import strongest
from kpiloop.store import incidents
from kpiloop.store.filters import Filter

AUTHOR = "simulated expert"
ADDITIONS = 2  # a day
SAME_EDGES = 0.8  # overlap, as a share of the union, at which nobody would trouble to modify


@dataclass(frozen=True)
class Truth:
    """One entity's samples and labels."""

    grid: Grid
    labels: Flags  # time x variables, or time x 1 where a label is about the whole entity
    offset: int
    scored_from: int

    @cached_property
    def known(self) -> Ints:
        """The indices of the samples that are not missing."""
        return np.flatnonzero(~np.isnan(self.grid.values[0]).all(axis=1))

    def seen(self, now: int) -> Ints:
        return self.known[
            : np.searchsorted(self.known, self.grid.index(now + self.offset - self.grid.step + 1))
        ]

    def newest(self, now: int) -> int:
        seen = self.seen(now)
        return self.grid.start + int(seen[-1]) * self.grid.step if len(seen) else -1

    def column(self, variable: str) -> int:
        return self.grid.variables.index(variable) if variable and self.labels.shape[1] > 1 else 0

    def events(self, column: int, now: int) -> list[Window]:
        """As far as they have come."""
        newest = self.newest(now)
        return [
            one if one.end <= newest else Window.model_construct(start=one.start, end=newest)
            for one in self._events[column]
            if one.start <= newest
        ]

    @cached_property
    def _events(self) -> list[list[Window]]:
        """A missing sample does not part an event."""
        times = self.grid.start + self.known * self.grid.step
        return [
            [Window.model_construct(start=int(times[a]), end=int(times[b - 1])) for a, b in runs(labels)]
            for labels in self.labels[self.known].T
        ]


class Expert:
    def __init__(
        self,
        loop: Loop,
        monitor: Monitor,
        truths: Mapping[str, Truth],
        alerted: Callable[[Series, Window], bool],
        seed: int = 0,
        mistakes: float = 0,
        additions: int = ADDITIONS,
    ) -> None:
        """`mistakes` is the share of verdicts that come out the wrong way round."""
        self.loop, self.monitor, self.truths, self.alerted = loop, monitor, truths, alerted
        self.mistakes, self.additions = mistakes, additions
        self.random, self.keys = np.random.default_rng(seed), count()
        self.told: set[tuple[str, int, int]] = set()  # events that have had a verdict
        self._events: dict[tuple[str, int], list[Window]] = {}

    def shift(self, budget: int) -> None:
        """Most of the budget goes to the queue, in the product's order; a fifth or so to what was missed."""
        self._events.clear()
        reserved = min(self.additions, max(budget // 5, budget > 1), len(self._missed()))
        spent = self._answer(budget - reserved)
        spent += self._add(min(self.additions, budget - spent))
        self._answer(budget - spent)
        self.loop.updaters[self.monitor.name].gather()

    def _answer(self, most: int) -> int:
        for spent in range(most):
            items = queue(self.loop, Filter(monitor=[self.monitor.name], limit=1)).items
            if not items:
                return spent
            with self.loop.store.read() as db:
                _, incident = incidents.get(db, items[0].id)
            shown = [member for member in strongest(incident) if member.alerted == incident.alerted]
            self._give(incident=incident.id, **self._judge(shown, incident))
        return most

    def _judge(self, members: list[Anomaly], incident: Incident) -> dict[str, object]:
        start, end = incident.start, incident.end
        touched = [
            (member.entity, column, event)
            for member in members
            if member.cause == "deviation"
            for column in [self.truths[member.entity].column(member.variable)]
            for event in self._of(member.entity, column)
            if event.start <= member.end and member.start <= event.end
        ]
        if self.random.random() < self.mistakes:
            return {"kind": "dismissed" if touched else "confirmed"}
        if not touched:
            return {"kind": "dismissed"}
        self.told.update((entity, column, event.start) for entity, column, event in touched)
        if incident.verdict:  # "Still a problem?"
            entity, _, event = max(touched, key=lambda one: one[2].end)
            if event.end < self.truths[entity].newest(self.loop.clock()):
                return {"kind": "modified", "window": {"start": event.start, "end": event.end}}
            return {"kind": "confirmed"}
        step = self.monitor.step
        event = max(
            (event for *_, event in touched), key=lambda one: min(one.end, end) - max(one.start, start)
        )
        shared, union = (
            min(event.end, end) - max(event.start, start),
            max(event.end, end) - min(event.start, start),
        )
        if shared + step >= SAME_EDGES * (union + step):
            return {"kind": "confirmed"}
        return {"kind": "modified", "window": {"start": event.start, "end": event.end}}

    def _add(self, most: int) -> int:
        missed = self._missed()
        chosen = self.random.permutation(len(missed))[:most]
        for index in chosen:
            entity, column, event = missed[index]
            self.told.add((entity, column, event.start))
            variable, window = self._variable(entity, column, event), {"start": event.start, "end": event.end}
            self._give(
                kind="added", monitor=self.monitor.name, entity=entity, variable=variable, window=window
            )
        return len(chosen)

    def _missed(self) -> list[tuple[str, int, Window]]:
        """Events that have ended with no alert, and that the expert has said nothing about."""
        now, missed = self.loop.clock(), []
        for entity, truth in self.truths.items():
            newest = truth.newest(now)
            for column in range(truth.labels.shape[1]):
                variable = truth.grid.variables[column] if truth.labels.shape[1] > 1 else ""
                for event in self._of(entity, column):
                    fresh = truth.scored_from <= event.start and event.end < newest
                    if fresh and (entity, column, event.start) not in self.told:
                        if self.alerted(Series(entity, variable), event):
                            self.told.add((entity, column, event.start))
                        else:
                            missed.append((entity, column, event))
        return missed

    def _of(self, entity: str, column: int) -> list[Window]:
        if (entity, column) not in self._events:
            self._events[entity, column] = self.truths[entity].events(column, self.loop.clock())
        return self._events[entity, column]

    def _variable(self, entity: str, column: int, event: Window) -> str:
        """Where a label does not say, the variable that looks furthest from its past."""
        truth = self.truths[entity]
        grid = truth.grid
        if truth.labels.shape[1] > 1 or len(grid.variables) == 1:
            return grid.variables[column]
        past = np.nan_to_num(grid.between(grid.start, event.end + 1).values[0])
        during = np.nan_to_num(grid.between(event.start, event.end + 1).values[0])
        return grid.variables[
            int((np.abs(during.mean(axis=0) - past.mean(axis=0)) / (past.std(axis=0) + 1e-12)).argmax())
        ]

    def _give(self, **fields: object) -> None:
        record(
            self.loop,
            [Opinion.model_validate({"key": f"simulated-{self.loop.clock()}-{next(self.keys)}", **fields})],
            AUTHOR,
        )

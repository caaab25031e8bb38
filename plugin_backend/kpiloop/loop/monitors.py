"""The parts of the loop, put together for each monitor."""

from collections.abc import Iterable, Sequence
from threading import Event
from typing import TypeVar

from kpiloop.domain import time
from kpiloop.domain.errors import NotFound
from kpiloop.domain.monitor import Monitor
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.models import Models
from kpiloop.loop.update.examples import Examples
from kpiloop.loop.update.questions import Questions
from kpiloop.loop.update.versions import Updater
from kpiloop.store.database import Store

Part = TypeVar("Part")


class ByMonitor(dict[str, Part]):
    def __missing__(self, name: str) -> Part:
        raise NotFound(f"no monitor is called {name!r}; use one of {', '.join(self)}")


class Loop:
    def __init__(
        self, store: Store, monitors: Iterable[tuple[Monitor, Sequence[Feed]]], clock: time.Now = time.now
    ) -> None:
        self.store, self.clock, self.stopping = store, clock, Event()
        self.monitors = ByMonitor[Monitor]()
        self.models = ByMonitor[Models]()
        self.scorers = ByMonitor[Scorer]()
        self.examples = ByMonitor[Examples]()
        self.updaters = ByMonitor[Updater]()
        self.questions = ByMonitor[Questions]()
        for monitor, feeds in monitors:
            name = monitor.name
            self.monitors[name] = monitor
            models = self.models[name] = Models(monitor, store, clock)
            examples = self.examples[name] = Examples(monitor)
            self.scorers[name] = Scorer(monitor, feeds, store, clock, models, self.stopping)
            self.updaters[name] = Updater(self.scorers[name], examples)
            self.questions[name] = Questions(monitor, clock, models, examples)

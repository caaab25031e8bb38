"""What a monitor keeps between cycles: its feeds, its detector, and the detector's state."""

import logging
from collections.abc import Sequence
from threading import Event, Lock

from kpiloop import detectors
from kpiloop.detectors.contract import Detector
from kpiloop.domain.errors import Unavailable
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import Now
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.detect.nominal import Nominal
from kpiloop.loop.detect.stream import Listener, Stream
from kpiloop.loop.models import Models
from kpiloop.sources import counters
from kpiloop.store import monitors
from kpiloop.store.database import Store

log = logging.getLogger(__name__)


class Scorer:
    def __init__(
        self,
        monitor: Monitor,
        feeds: Sequence[Feed],
        store: Store,
        clock: Now,
        models: Models,
        stopping: Event,
    ) -> None:
        self.monitor, self.name, self.store, self.clock = monitor, monitor.name, store, clock
        self.models, self.stopping = models, stopping
        self.feeds = {feed.name: feed for feed in feeds}
        self.live = any(feed.extent is None for feed in feeds)
        self.streams: dict[str, Stream] = {}  # one for each feed
        self.listeners: list[Listener] = []
        self.checkpoint = store.data_dir / f"{self.name}.checkpoint"
        self.cycling, self._preparing = Lock(), Lock()
        self._nominal: Nominal | None = None
        self.totals: list[str] = []
        with store.write() as db:
            monitors.note(db, self.name)  # so that it has a row

    @property
    def nominal(self) -> Nominal:
        return self._nominal or self.prepare()

    @property
    def detector(self) -> Detector:
        return self.nominal.detector

    def prepare(self) -> Nominal:
        """Build the detector for the source's variables, and again whenever those change."""
        variables = next(iter(self.feeds.values())).source.variables()
        if not variables:
            raise Unavailable(f"the source of {self.name} has no numeric field yet; check its measurement")
        with self._preparing:
            totals = [name for feed in self.feeds.values() for name in feed.totals()]
            if (
                self._nominal is None
                or self._nominal.detector.variables != variables
                or totals != self.totals
            ):
                self.totals = totals
                if totals:
                    log.info("%s: %s", self.name, counters.described(totals))
                detector = detectors.with_harm(self.monitor, variables)
                self.models.start(detector)
                self.streams.clear()
                self._nominal = Nominal(self.monitor, detector, list(self.feeds.values()))
            return self._nominal

    def feed_of(self, name: str) -> Feed:
        """Files that have changed since an entity was stored are read through another feed."""
        return self.feeds.get(name) or next(iter(self.feeds.values()))

"""A monitor at work, and the loop that holds them all."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from threading import Event, Lock, RLock

from sqlalchemy import Connection

from kpiloop import detectors
from kpiloop.detectors.contract import Detector
from kpiloop.domain import time
from kpiloop.domain.anomalies import Works
from kpiloop.domain.digest import digest
from kpiloop.domain.errors import NotFound, Unavailable
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.thresholds import Thresholds
from kpiloop.learning.model import Model
from kpiloop.loop.detect.feedback import Feedback, Reviewed, Span
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.detect.nominal import Nominal
from kpiloop.loop.detect.shard import Listener
from kpiloop.loop.detect.stream import Stream
from kpiloop.store import incidents, monitors, versions
from kpiloop.store.database import Store
from kpiloop.store.tables import incidents as table
from kpiloop.store.versions import Version

Clock = Callable[[], int]
FEW_GROUPS = 500


@dataclass(frozen=True)
class Current:
    """The model version in force."""

    number: int
    layout: str
    model: Model


class Watch:
    def __init__(self, monitor: Monitor, feeds: Sequence[Feed], store: Store, clock: Clock) -> None:
        self.monitor, self.name, self.store, self.clock = monitor, monitor.name, store, clock
        self.feeds = {feed.name: feed for feed in feeds}
        self.streams: dict[str, Stream] = {}
        self.cycling, self.gathering, self.updating = Lock(), Lock(), Lock()
        self.stopping = Event()
        self.on_scores: list[Listener] = []
        self._preparing = RLock()
        self._nominal: Nominal | None = None
        self._current: Current | None = None
        with store.write() as db:
            monitors.note(db, self.name, progress=None)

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
            if self._nominal is None or self._nominal.detector.variables != variables:
                detector = detectors.build(self.monitor, variables)
                self._start_versions(detector)
                self.streams.clear()
                self._nominal = Nominal(self.monitor, detector, list(self.feeds.values()))
            return self._nominal

    def _start_versions(self, detector: Detector) -> None:
        """Scores of two layouts cannot be compared, so a new one learns again from every verdict."""
        vector = detector.variables if detector.kind == "telemetry" else ()
        choice = detectors.choice_of(self.monitor).name, detector.options.model_dump_json()
        layout = digest(choice, detector.step, detector.signals, vector)
        with self.store.write() as db:
            monitors.note(db, self.name, variables=detector.variables)
            number = monitors.state(db, self.name).version
            stored = versions.get(db, self.name, number) if number else None
            if stored is None or stored[0].layout != layout or not Model.load(stored[1]):
                why = (
                    f"Version {number} was made by another release of kpiloop, detector or step. "
                    "The next update learns again from all verdicts."
                    if number
                    else "The detector alone."
                )
                version = Version(self.clock(), "", "initial", why, list(detector.thresholds), layout)
                versions.add(db, self.name, version, Model(thresholds=detector.thresholds).model_dump_json())
                monitors.note(db, self.name, learnt=0, updated=0 if number else self.clock())

    def current(self, db: Connection) -> Current:
        number = monitors.state(db, self.name).version
        if number is None:
            raise Unavailable(f"the monitor {self.name} has not reached its source yet; see its status")
        current = self._current
        if current is None or current.number != number:
            version, model = versions.get(db, self.name, number)
            usable = Model.load(model) or Model(thresholds=Thresholds(*version.thresholds))
            current = self._current = Current(number, version.layout, usable)
        return current

    def feed_of(self, name: str) -> Feed:
        """Files that have changed since an entity was stored are read through another feed."""
        return self.feeds.get(name) or next(iter(self.feeds.values()))

    def works(self, db: Connection, since: int) -> list[Works]:
        configured = [Works(x.tags, *x.span(self.monitor.timezone), x.note) for x in self.monitor.works]
        return [
            *(works for works in configured if works.end > since),
            *monitors.planned_works(db, self.name, since),
        ]

    def feedback(
        self,
        db: Connection,
        grid: Grid,
        groups: Sequence[str],
        offset: int,
        lasting: Sequence[tuple[int, int]] = (),
    ) -> Feedback:
        start, end, since = grid.start, grid.end, grid.start - self.monitor.gap
        ours = [table.c.monitor == self.name]
        if 0 < len(groups) <= FEW_GROUPS:
            ours.append(table.c.group.in_(groups))
        judged = table.c.verdict.is_not(None)
        found = incidents.where(db, *ours, judged, table.c.reach >= since, table.c.start < end)
        if lasting:
            found += incidents.where(
                db, table.c.id.in_([x for x, _ in lasting]), judged, table.c.reach < since
            )
        excluded, resets, reviewed = [], [], []
        for incident, member in ((one, member) for one in found for member in one.members):
            if member.reviewed_end is None or member.cause != "deviation":
                continue
            dismissed, ids = incident.status == "dismissed", (incident.id, member.id)
            if member.reviewed_peak:
                said = dismissed, incident.muted and not dismissed
                reviewed.append(Reviewed(member.series, member.reviewed_end, member.reviewed_peak, *said))
            if not dismissed and (member.alerted or not incident.alerted):
                span = member if incident.window_start is None else incident
                goes_on = (member.open or ids in lasting) and not incident.muted
                excluded.append(Span(member.series, span.start, span.end, ids if goes_on else None))
        for incident in incidents.where(
            db, *ours, table.c.reset_at >= start - offset, table.c.reset_at < end - offset
        ):
            at = (incident.reset_at or 0) + offset
            resets += [
                Span(member.series, at, at) for member in incident.members if member.cause == "deviation"
            ]
        return Feedback(excluded, resets, reviewed, self.works(db, since))


class Loop:
    def __init__(
        self, store: Store, watched: Iterable[tuple[Monitor, Sequence[Feed]]], clock: Clock = time.now
    ) -> None:
        self.store, self.clock = store, clock
        self.watches = {monitor.name: Watch(monitor, feeds, store, clock) for monitor, feeds in watched}

    def watch(self, name: str) -> Watch:
        if name not in self.watches:
            raise NotFound(f"no monitor is called {name!r}; there are {', '.join(self.watches)}")
        return self.watches[name]

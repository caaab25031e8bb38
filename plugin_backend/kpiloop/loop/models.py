"""The model version in force for a monitor. Detection applies it, and updates replace it."""

from dataclasses import dataclass

from sqlalchemy import Connection

from kpiloop import detectors
from kpiloop.detectors.contract import Detector
from kpiloop.domain.digest import digest
from kpiloop.domain.errors import Unavailable
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.time import Now
from kpiloop.learning.model import Model
from kpiloop.store import monitors, versions
from kpiloop.store.database import Store
from kpiloop.store.versions import Version


@dataclass(frozen=True)
class Current:
    number: int
    layout: str  # a digest of the detector and its signals; scores of two layouts cannot be compared
    model: Model


class Models:
    def __init__(self, monitor: Monitor, store: Store, clock: Now) -> None:
        self.monitor, self.name, self.store, self.clock = monitor, monitor.name, store, clock
        self._current: Current | None = None

    def start(self, detector: Detector) -> None:
        """With a new layout, learning starts again from every verdict."""
        vector = detector.variables if detector.kind == "telemetry" else ()
        choice = detectors.choice_of(self.monitor).name, detector.options.model_dump_json()
        layout = digest(choice, detector.step, detector.signals, vector)
        with self.store.write() as db:
            monitors.note(db, self.name, variables=detector.variables)
            number = monitors.state(db, self.name).version
            stored = versions.get(db, self.name, number) if number else None
            model = stored and Model.load(stored[1])
            if not stored or not model or stored[0].layout != layout:
                why = (
                    f"Version {number} was made by another release of kpiloop, detector or step. "
                    "The next update learns again from all verdicts."
                    if number
                    else "The detector alone."
                )
                version = Version(self.clock(), "", "initial", why, list(detector.thresholds), layout)
                versions.add(
                    db, self.name, version, Model.untrained(detector.thresholds, model).model_dump_json()
                )
                monitors.note(db, self.name, learnt=0, updated=0 if number else self.clock())

    def current(self, db: Connection) -> Current:
        number = monitors.state(db, self.name).version
        if number is None:
            raise Unavailable(f"the monitor {self.name} has not read any data yet; see its status")
        current = self._current
        if current is None or current.number != number:
            version, model = versions.get(db, self.name, number)
            usable = Model.load(model) or Model(thresholds=Thresholds(*version.thresholds))
            current = self._current = Current(number, version.layout, usable)
        return current

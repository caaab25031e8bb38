"""Scheduled and on-demand updates, each of which makes a model version, and rollback."""

import logging
from dataclasses import replace
from threading import Lock

from sqlalchemy import Connection

from kpiloop.domain.words import counted
from kpiloop.learning import update as learning
from kpiloop.learning.model import Model
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.update import evidence
from kpiloop.loop.update.examples import EVERY, Examples
from kpiloop.store import monitors, verdicts, versions
from kpiloop.store.versions import Version

log = logging.getLogger(__name__)


class Updater:
    def __init__(self, scorer: Scorer, examples: Examples) -> None:
        self.keeps_samples = True  # around each verdict, for when the source no longer has them
        self.scorer, self.examples, self.models = scorer, examples, scorer.models
        self.name, self.settings = scorer.name, scorer.monitor.learning
        self.store, self.clock = scorer.store, scorer.clock
        self._gathering, self._updating = Lock(), Lock()

    def gather(self) -> None:
        with self._gathering:
            evidence.gather(self.scorer, self.keeps_samples)

    def next_update(self, db: Connection) -> int | None:
        """From the stored time of the last one, so that a run that was missed is made up. If that time
        lies ahead, the host's clock was wrong, and an update is due now."""
        updated: int | None = monitors.state(db, self.name).updated
        if updated is None:
            return None
        return now if updated > (now := self.clock()) else updated + self.settings.every

    def update_if_due(self) -> None:
        with self.store.read() as db:
            due = self.next_update(db)
        if due is not None and due <= self.clock():
            self.update()

    def update(self, author: str = "") -> Version | None:
        """None if there is no new verdict and nothing else has changed."""
        with self._updating:
            with self.store.read() as db:
                since, through = monitors.state(db, self.name).learnt or 0, verdicts.latest(db)
                current, new = self.models.current(db), verdicts.count_standing(db, self.name, since, through)
            model, outcome, why = self._learn(current.model, current.layout, through)
            # Before the transaction: after a restart this builds the detector, which writes too.
            version, thresholds = None, self._thresholds(model)
            with self.store.write() as db:
                state = monitors.state(db, self.name)
                if (state.version, state.learnt or 0) != (current.number, since):
                    return None  # a rollback, or another process, came first
                if new or model != current.model:
                    facts = thresholds, current.layout, since, through, new
                    version = self._add(db, Version(self.clock(), author, outcome, why, *facts), model)
                monitors.note(db, self.name, learnt=through, updated=self.clock())
            return version

    def rollback(self, number: int, author: str) -> None:
        """The verdicts that were learnt after that version are set aside, or the next update would undo this.
        A version that this code or detector cannot apply is learnt again from its verdicts."""
        with self._updating:
            with self.store.read() as db:
                version, stored = versions.get(db, self.name, number)
                layout, learnt = self.models.current(db).layout, monitors.state(db, self.name).learnt or 0
                later = verdicts.count_standing(db, self.name, version.through, learnt)
            why, model = f"Version {number} was restored.", Model.load(stored)
            if model is None or version.layout != layout:
                why = (
                    f"Version {number} was made by another release, detector or step, so it was learnt again."
                )
                fresh = Model.untrained(self.scorer.detector.thresholds, model)
                model = self._learn(fresh, layout, version.through).model
            if later:
                why += f" Updates leave out the {counted(later, 'verdict')} learnt after it, "
                why += "until you restore a later version."
            model = model.model_copy(update={"set_aside": (*model.set_aside, (version.through, learnt))})
            restored = Version(
                self.clock(), author, "restored", why, self._thresholds(model), layout, learnt, learnt
            )
            with self.store.write() as db:
                self._add(db, restored, model)

    def _learn(self, model: Model, layout: str, through: int) -> learning.Proposal:
        self.gather()
        with self.store.read() as db:
            # The printed rule counts every verdict that there has been.
            most = EVERY if self.settings.update == "paper" else learning.REMEMBERED
            examples = self.examples.standing(db, layout, most)
        return learning.update(model, [one for one in examples if one.verdict <= through], self.settings)

    def _thresholds(self, model: Model) -> list[float]:
        detector = self.scorer.detector
        return list(model.typical(detector.variables if detector.kind == "kpi" else [""]))

    def _add(self, db: Connection, version: Version, model: Model) -> Version:
        number = versions.add(db, self.name, version, model.model_dump_json())
        log.info("%s: model version %d %s. %s", self.name, number, version.outcome, version.why)
        return replace(version, number=number)

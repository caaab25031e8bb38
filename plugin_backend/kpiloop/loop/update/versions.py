"""Scheduled and on-demand updates, each of which makes a model version, and rollback."""

import logging
from dataclasses import replace
from threading import Lock

from sqlalchemy import Connection

from kpiloop.learning import update as learning
from kpiloop.learning.model import Model
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.update import evidence
from kpiloop.loop.update.examples import Examples
from kpiloop.store import monitors, verdicts, versions
from kpiloop.store.versions import Version

log = logging.getLogger(__name__)


class Updater:
    def __init__(self, scorer: Scorer, examples: Examples) -> None:
        self.scorer, self.examples, self.models = scorer, examples, scorer.models
        self.name, self.settings = scorer.name, scorer.monitor.learning
        self.store, self.clock = scorer.store, scorer.clock
        self._gathering, self._updating = Lock(), Lock()

    def gather(self) -> None:
        with self._gathering:
            evidence.gather(self.scorer)

    def next_update(self, db: Connection) -> int | None:
        """From the stored time of the last one, so that a run that was missed is made up."""
        updated: int | None = monitors.state(db, self.name).updated
        return None if updated is None else updated + self.settings.every

    def update_if_due(self) -> None:
        with self.store.read() as db:
            due = self.next_update(db)
        if due is not None and due <= self.clock():
            self.update()

    def update(self, author: str = "") -> Version | None:
        """None if there was no new verdict to learn from."""
        with self._updating:
            with self.store.read() as db:
                since, through = monitors.state(db, self.name).learnt or 0, verdicts.latest(db)
                new = [verdict for verdict in verdicts.ids_after(db, self.name, since) if verdict <= through]
            if not new:
                with self.store.write() as db:
                    monitors.note(db, self.name, updated=self.clock())
                return None
            self.gather()
            # The printed rule counts every verdict that there has been.
            most = None if self.settings.update == "paper" else len(new) + learning.REMEMBERED
            with self.store.read() as db:
                current = self.models.current(db)
                examples = [
                    x for x in self.examples.standing(db, current.layout, most) if x.verdict <= through
                ]
            proposal = learning.update(current.model, examples, since, self.settings)
            thresholds = list(proposal.model.thresholds)
            result = proposal.outcome, proposal.why, thresholds
            version = Version(self.clock(), author, *result, current.layout, since, through, len(new))
            with self.store.write() as db:
                state = monitors.state(db, self.name)
                if (state.version, state.learnt or 0) != (current.number, since):
                    return None  # a rollback, or another process, came first
                number = versions.add(db, self.name, version, proposal.model.model_dump_json())
                monitors.note(db, self.name, learnt=through, updated=self.clock())
            log.info("%s: model version %d %s. %s", self.name, number, proposal.outcome, proposal.why)
            return replace(version, number=number)

    def rollback(self, number: int, author: str) -> None:
        """A version that this code or detector cannot apply is learnt again from its verdicts."""
        with self.store.read() as db:
            (version, stored), layout = versions.get(db, self.name, number), self.models.current(db).layout
        why, model = (
            f"Version {number} was restored.",
            Model.load(stored) if version.layout == layout else None,
        )
        if model is None:
            why = f"Version {number} was made by another release, detector or step, so it was learnt again."
            model = Model(thresholds=self.scorer.detector.thresholds)
            self.gather()
            with self.store.read() as db:
                its = [x for x in self.examples.standing(db, layout) if x.verdict <= version.through]
            model = learning.update(model, its, 0, self.settings).model
        restored = Version(
            self.clock(), author, "restored", why, list(model.thresholds), layout, 0, version.through
        )
        with self.store.write() as db:
            versions.add(db, self.name, restored, model.model_dump_json())
        log.info("%s: %s", self.name, why)

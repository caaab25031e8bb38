"""Interface I in the loop: scheduled and on-demand updates, and rollback."""

import logging
from dataclasses import replace

from sqlalchemy import Connection

from kpiloop.learning import update as learning
from kpiloop.learning.model import Model
from kpiloop.loop.update.evidence import gather
from kpiloop.loop.update.examples import examples
from kpiloop.loop.watch import Watch
from kpiloop.store import monitors, verdicts, versions
from kpiloop.store.versions import Version

log = logging.getLogger(__name__)


def next_update(db: Connection, watch: Watch) -> int | None:
    """From the stored time of the last one, so that a run that was missed is made up."""
    updated: int | None = monitors.state(db, watch.name).updated
    return None if updated is None else updated + watch.monitor.learning.every


def update_if_due(watch: Watch) -> None:
    with watch.store.read() as db:
        due = next_update(db, watch)
    if due is not None and due <= watch.clock():
        update(watch)


def update(watch: Watch, author: str = "") -> Version | None:
    """None if there was no new verdict to learn from."""
    with watch.updating:
        with watch.store.read() as db:
            since, through = monitors.state(db, watch.name).learnt or 0, verdicts.latest(db)
            new = [verdict for verdict in verdicts.ids_after(db, watch.name, since) if verdict <= through]
        if not new:
            with watch.store.write() as db:
                monitors.note(db, watch.name, updated=watch.clock())
            return None
        gather(watch)
        # The printed rule counts every verdict that there has been.
        most = None if watch.monitor.learning.update == "paper" else len(new) + learning.REMEMBERED
        with watch.store.read() as db:
            current = watch.current(db)
            taught = [
                example for example in examples(db, watch, current.layout, most) if example.verdict <= through
            ]
        proposal = learning.update(current.model, taught, since, watch.monitor.learning)
        thresholds = list(proposal.model.thresholds)
        version = Version(
            watch.clock(),
            author,
            proposal.outcome,
            proposal.why,
            thresholds,
            current.layout,
            since,
            through,
            len(new),
        )
        with watch.store.write() as db:
            state = monitors.state(db, watch.name)
            if (state.version, state.learnt or 0) != (current.number, since):
                return None  # a rollback, or another process, came first
            number = versions.add(db, watch.name, version, proposal.model.model_dump_json())
            monitors.note(db, watch.name, learnt=through, updated=watch.clock())
        log.info("%s: model version %d %s. %s", watch.name, number, proposal.outcome, proposal.why)
        return replace(version, number=number)


def rollback(watch: Watch, number: int, author: str) -> None:
    """A version that this code or detector cannot apply is learnt again from its verdicts."""
    with watch.store.read() as db:
        (version, stored), layout = versions.get(db, watch.name, number), watch.current(db).layout
    why, model = f"Version {number} was restored.", Model.load(stored) if version.layout == layout else None
    if model is None:
        why = f"Version {number} was made by another release, detector or step, so it was learnt again."
        model = Model(thresholds=watch.detector.thresholds)
        gather(watch)
        with watch.store.read() as db:
            its = [example for example in examples(db, watch, layout) if example.verdict <= version.through]
        model = learning.update(model, its, 0, watch.monitor.learning).model
    restored = Version(
        watch.clock(), author, "restored", why, list(model.thresholds), layout, 0, version.through
    )
    with watch.store.write() as db:
        versions.add(db, watch.name, restored, model.model_dump_json())
    log.info("%s: %s", watch.name, why)

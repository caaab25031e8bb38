"""The jobs that keep the loop turning. Each catches up from the store, so a missed run loses nothing."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from time import monotonic

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from kpiloop.domain.errors import KpiloopError, cause_of
from kpiloop.domain.time import HOUR, SECOND
from kpiloop.loop.detect.cycle import cycle, save_checkpoints
from kpiloop.loop.review.questions import questions
from kpiloop.loop.update.evidence import gather
from kpiloop.loop.update.versions import update_if_due
from kpiloop.loop.watch import Loop, Watch
from kpiloop.store import incidents, monitors

log = logging.getLogger(__name__)
RETRY = 5 * SECOND  # the longest wait after a failure, and for another process's jobs to be taken over
EXPIRED_AT_ONCE = 500


class Schedule:
    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        # A thread for every job, so that one that hangs stalls no other.
        threads = ThreadPoolExecutor(4 * len(loop.watches) + 4)
        self._scheduler = BackgroundScheduler(timezone=UTC, executors={"default": threads})
        logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns whenever a job is still running
        for name, watch in loop.watches.items():
            self.every(watch.monitor.cycle_interval, f"{name}: cycle", partial(_cycle, watch))
            self.every(RETRY, f"{name}: learning", partial(_learn, watch))

    def expire(self, retention: int) -> None:
        for name, watch in self.loop.watches.items():
            self.every(HOUR, f"{name}: retention", partial(_expire, watch, retention))

    def deliver(self, interval: int, name: str, *jobs: Callable[[], int | None]) -> None:
        """Jobs that run in turn, and whose outcome the status view shows. One may return its backlog."""

        def run() -> None:
            backlog, failure = 0, None
            for job in jobs:
                try:
                    backlog += job() or 0
                except Exception as error:
                    failure = error
            with self.loop.store.write() as db:
                if failure:
                    monitors.note_delivery(db, name, error=cause_of(failure))
                else:
                    monitors.note_delivery(
                        db, name, error="", backlog=backlog, last_success=self.loop.clock()
                    )
            if failure:
                raise failure

        self.every(interval, name, run)

    def every(self, interval: int, name: str, job: Callable[[], object]) -> None:
        tick, due, failing = min(interval, RETRY) / SECOND, 0.0, ""

        def run() -> None:
            nonlocal due, failing
            began = monotonic()
            if began < due or not self.loop.store.lead():
                return
            try:
                job()
            except Exception as error:
                if cause_of(error) != failing:  # said once, however long it lasts
                    log.error("%s failed: %s", name, error, exc_info=not isinstance(error, KpiloopError))
                failing = cause_of(error)
                return
            if failing:
                log.info("%s works again", name)
            due, failing = began + interval / SECOND - tick / 2, ""

        self._scheduler.add_job(
            run, "interval", seconds=tick, next_run_time=datetime.now(UTC), misfire_grace_time=None
        )

    def __enter__(self) -> None:
        if not self.loop.store.lead():
            log.warning("another kpiloop runs the jobs on this store; this one takes over when that stops")
        self._scheduler.start()

    def __exit__(self, *_: object) -> None:
        for watch in self.loop.watches.values():
            watch.stopping.set()
        self._scheduler.shutdown()
        for watch in self.loop.watches.values():
            save_checkpoints(watch)


def _cycle(watch: Watch) -> None:
    cycle(watch)
    with watch.store.read() as db:
        questions(db, watch)  # so that no reviewer waits for the new shortlist


def _learn(watch: Watch) -> None:
    with watch.store.read() as db:
        started = monitors.state(db, watch.name).version is not None
    if started:
        gather(watch)
        update_if_due(watch)


def _expire(watch: Watch, retention: int) -> None:
    while not watch.stopping.is_set():
        with watch.store.write() as db:
            if not incidents.expire(db, watch.name, watch.clock() - retention, EXPIRED_AT_ONCE):
                return

"""The jobs that keep the loop turning. Each catches up from the store, so a missed run loses nothing."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from threading import Thread

from apscheduler.events import EVENT_JOB_ERROR, EVENT_JOB_EXECUTED, JobExecutionEvent
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from kpiloop.domain.errors import KpiloopError, cause_of
from kpiloop.domain.time import HOUR, SECOND
from kpiloop.loop.detect.checkpoint import save_checkpoints
from kpiloop.loop.detect.cycle import cycle
from kpiloop.loop.monitors import Loop
from kpiloop.store import incidents, monitors, rescoring

log = logging.getLogger(__name__)
RETRY = 5 * SECOND  # the longest wait after a failure, and for another process's jobs to be taken over
EXPIRED_AT_ONCE = 500


class Schedule:
    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self._failing: dict[str, str] = {}  # by job, the cause that was logged
        self._waiting: dict[str, frozenset[int]] = {}  # by monitor, the requests that last started a cycle
        # A thread for every job, so that one that hangs stalls no other.
        self._threads = ThreadPoolExecutor(5 * len(loop.monitors) + 4)
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": self._threads},
            job_defaults={"coalesce": True, "max_instances": 1, "misfire_grace_time": None},
        )
        self._scheduler.add_listener(self._ended, EVENT_JOB_EXECUTED | EVENT_JOB_ERROR)
        logging.getLogger("apscheduler").setLevel(logging.CRITICAL)  # it would log each repeat of a failure
        for name, monitor in loop.monitors.items():
            self.every(monitor.cycle_interval, f"{name}: cycle", partial(self._cycle, name))
            self.every(RETRY, f"{name}: rescoring", partial(self._rescore, name))
            self.every(RETRY, f"{name}: learning", partial(self._learn, name))

    def every(self, interval: int, name: str, job: Callable[[], object]) -> None:
        def run() -> bool:
            if leads := self.loop.store.lead():
                job()
            return leads

        self._scheduler.add_job(
            run, "interval", id=name, seconds=interval / SECOND, next_run_time=datetime.now(UTC)
        )

    def expire(self, retention: int) -> None:
        for name in self.loop.monitors:
            self.every(HOUR, f"{name}: retention", partial(self._expire, name, retention))

    def deliver(self, interval: int, name: str, *jobs: Callable[[], int | None]) -> None:
        """Jobs that run in turn, and whose outcome the status view shows. One may return its backlog."""

        def run() -> None:
            backlog, failure = 0, None
            for job in jobs:
                try:
                    backlog += job() or 0
                except Exception as error:
                    failure = error
            outcome = {"error": "", "backlog": backlog, "last_success": self.loop.clock()}
            with self.loop.store.write() as db:
                monitors.note_delivery(db, name, **({"error": cause_of(failure)} if failure else outcome))
            if failure:
                raise failure

        self.every(interval, name, run)

    def __enter__(self) -> None:
        if not self.loop.store.lead():
            log.warning("another kpiloop runs the jobs on this store; this one takes over when that stops")
        for name in self.loop.monitors:
            with suppress(Exception):  # its cycle tries again, and reports the cause
                self._prepare_questions(name)
        self._scheduler.start()
        Thread(target=self._follow_clock, name="clock", daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.loop.stopping.set()
        # Jobs end first: the scheduler's own shutdown waits for them under the lock that `_ended` needs.
        self._scheduler.pause()
        self._threads.shutdown()
        self._scheduler.shutdown()
        for scorer in self.loop.scorers.values():
            save_checkpoints(scorer)

    def _ended(self, event: JobExecutionEvent) -> None:
        """Log a failure once, however long it lasts, and try again soon."""
        name, error = event.job_id, event.exception
        if event.retval:
            if self._failing.pop(name, None):
                log.info("%s works again", name)
            return
        if error and self._failing.get(name) != cause_of(error):
            self._failing[name] = cause_of(error)
            log.error(
                "%s failed: %s", name, error, exc_info=None if isinstance(error, KpiloopError) else error
            )
        job = self._scheduler.get_job(name)
        job.modify(next_run_time=min(job.next_run_time, datetime.now(UTC) + timedelta(milliseconds=RETRY)))

    def _cycle(self, name: str) -> None:
        cycle(self.loop.scorers[name])
        self._prepare_questions(name)

    def _prepare_questions(self, name: str) -> None:
        """So that no reviewer waits for the new shortlist, or for scikit-learn to load."""
        with self.loop.store.read() as db:
            self.loop.questions[name].today(db)

    def _rescore(self, name: str) -> None:
        """So that an undo does not wait for the next cycle. What one leaves waiting starts no other."""
        with self.loop.store.read() as db:
            waiting = rescoring.waiting(db, name)
        if waiting and waiting != self._waiting.get(name) and not self.loop.scorers[name].cycling.locked():
            self._cycle(name)
            self._waiting[name] = waiting  # only now, so that one that fails is tried again

    def _follow_clock(self) -> None:
        """After the clock has been set back, each job would wait for it to catch up."""
        while not self.loop.stopping.wait(RETRY / SECOND):
            now = datetime.now(UTC)
            for job in self._scheduler.get_jobs():
                if job.next_run_time > now + 2 * job.trigger.interval:
                    job.modify(next_run_time=now)

    def _learn(self, name: str) -> None:
        with self.loop.store.read() as db:
            started = monitors.state(db, name).version is not None
        if started:
            self.loop.updaters[name].gather()
            self.loop.updaters[name].update_if_due()

    def _expire(self, name: str, retention: int) -> None:
        while not self.loop.stopping.is_set():
            with self.loop.store.write() as db:
                # By the data too, since a clock that is ahead must not delete everything.
                now = min(self.loop.clock(), monitors.state(db, name).newest or 0)
                if not incidents.expire(db, name, now - retention, EXPIRED_AT_ONCE):
                    return

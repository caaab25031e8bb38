"""The detector's view of entities that share a clock: all that a checkpoint holds."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import accumulate, compress

import numpy as np

from kpiloop.detectors.contract import Detector, State
from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import WEEK
from kpiloop.domain.traces import Series, Traces
from kpiloop.learning.model import Model
from kpiloop.loop.detect import columns, findings
from kpiloop.loop.detect.feedback import Feedback, Heeded
from kpiloop.loop.detect.findings import Finding, Scan
from kpiloop.loop.detect.shard import ACTIVE, SEEN, Listener, Rows, Scoring, Shard, take
from kpiloop.loop.detect.silence import Silence, dead_feed, silent_entities

CORES = os.cpu_count() or 1
SHARD_SERIES = 4096
WORTH_A_THREAD = 50_000  # samples
FORGOTTEN_AFTER = 5 * WEEK
DIRECTIONS = {"up": 1, "down": -1, "both": 0}

pool = ThreadPoolExecutor(CORES, "shard")


class Stream:
    def __init__(
        self, monitor: Monitor, detector: Detector, start: int, begin: Callable[[Sequence[Entity]], State]
    ) -> None:
        """`begin` gives the state of entities that appear."""
        self.monitor, self.detector, self.begin = monitor, detector, begin
        self.variables = detector.variables if monitor.kind == "kpi" else ("",)  # one for each series
        self.gap = monitor.gap
        self.settled = self.frontier = start
        self.heard = start  # the time of the last cycle
        self.heeded = Heeded()
        self.saved = (start, -np.inf)  # `settled` at the last checkpoint, and when that was
        self.listeners: Sequence[Listener] = ()
        self.shards: list[Shard] = []
        self.silence = Silence()
        self.carried = replace(Traces.join([]), columns=columns.names(detector))  # open at `settled`
        self.entities: list[Entity] = []
        self.rows: dict[str, int] = {}
        self.track: Ints = np.zeros((0, len(self.variables), 3), np.int64)  # as of the frontier
        self._thresholds: tuple[Model, Floats] | None = None

    @property
    def starving_since(self) -> int | None:
        """Since when most entities have delivered nothing, if they have not."""
        return self.frontier - self.silence.starved * self.monitor.step if self.silence.starved else None

    def arrange(self, shards: Sequence[Shard]) -> None:
        self.shards = [shard for shard in shards if shard.entities]
        self.entities = [entity for shard in shards for entity in shard.entities]
        self.rows = {entity.name: row for row, entity in enumerate(self.entities)}
        self._thresholds = None

    def state_of(self, entity: Entity) -> State:
        """A copy, which another thread may take during a scan."""
        if found := self._place(entity):
            shard, row = found
            with shard.lock:
                return take(shard.state, [row])
        return self.begin([entity])

    def restate(self, entity: Entity, state: State) -> None:
        if found := self._place(entity):
            shard, row = found
            with shard.lock:
                for name, array in state.items():
                    shard.state[name][row] = array[0]

    def _place(self, entity: Entity) -> tuple[Shard, int] | None:
        return next(((one, one.rows[entity.name]) for one in self.shards if entity.name in one.rows), None)

    def scan(self, grid: Grid, settle: int, now: int, model: Model, feedback: Feedback, live: bool) -> Scan:
        """Score a grid that starts at `settled`, and make its samples before `settle` final."""
        grid = self._aligned(grid)
        muted = feedback.muted(grid)
        if muted.any():
            grid = replace(grid, values=np.where(muted[:, :, None], np.float32(np.nan), grid.values))
        bad = [DIRECTIONS[self.monitor.variable(name).bad] for name in self.variables]
        clock = self.monitor.calendar.clock(grid.times, grid.step)
        scoring = Scoring(
            self.detector,
            clock,
            feedback,
            np.array(bad, np.float32),
            self.gap,
            grid.index(settle),
            self.listeners,
        )
        thresholds = self._thresholds_of(model)
        rows, present = self._score(grid, thresholds, scoring)

        first = findings.starts(rows, [(self._key(one.series), one) for one in feedback.reviewed])
        keys, width = rows.key[first], len(self.variables)
        series = [
            Series(self.entities[key // width].name, self.variables[key % width]) for key in keys.tolist()
        ]
        traces = Traces(
            series, np.append(first, len(rows.key)), rows.times, self.carried.columns, rows.values
        )
        ends = traces.times[traces.last]
        ongoing = (self.track.reshape(-1, 3)[keys, ACTIVE] == ends) & (now - ends <= self.gap)
        for works in (one for one in feedback.works if one.start < now + grid.step and now < one.end):
            ongoing[ongoing] = [not works.cover(self.entities[key // width]) for key in keys[ongoing]]
        silences = (
            [] if self.monitor.runs else self._silences(grid, present, muted, scoring, now if live else None)
        )

        self._carry(traces, keys, settle)
        self.heeded.lasting = sorted(scoring.lasting)
        self.settled, self.frontier = settle, grid.end
        return Scan(grid.start, grid.end, settle, traces, ongoing, thresholds.reshape(-1, 3)[keys], silences)

    def _key(self, series: Series) -> int:
        if series.entity not in self.rows or series.variable not in self.variables:
            return -1
        return self.rows[series.entity] * len(self.variables) + self.variables.index(series.variable)

    def _thresholds_of(self, model: Model) -> Floats:
        if self._thresholds is None or self._thresholds[0] is not model:
            self._thresholds = model, model.thresholds_for(list(self.rows), self.variables)
        return self._thresholds[1]

    def _aligned(self, grid: Grid) -> Grid:
        """With a row for every known entity, in the order of the shards."""
        judged = (
            [not self.monitor.is_nominal(entity) for entity in grid.entities]
            if self.monitor.nominal_runs
            else []
        )
        if not all(judged):
            grid = replace(grid, entities=list(compress(grid.entities, judged)), values=grid.values[judged])
        self._forget({entity.name for entity in grid.entities})
        self._admit([entity for entity in grid.entities if entity.name not in self.rows])
        rows = [self.rows[entity.name] for entity in grid.entities]
        if rows == list(range(len(self.entities))):
            values = grid.values
        else:
            values = np.full((len(self.entities), *grid.values.shape[1:]), np.nan, np.float32)
            values[rows] = grid.values
        for row, entity in zip(rows, grid.entities, strict=True):
            self.entities[row] = entity  # its tags may have changed
        return replace(grid, entities=self.entities, values=values)

    def _admit(self, entities: Sequence[Entity]) -> None:
        if not entities:
            return
        most = max(SHARD_SERIES // len(self.detector.variables), 1)
        size = min(most, -(-len(entities) // CORES))
        shards = list(self.shards)
        for first in range(0, len(entities), size):
            some = entities[first : first + size]
            shard = Shard.new(some, self.begin(some), len(self.variables))
            if len(shards) >= CORES and len(shards[-1].entities) + len(some) <= most:
                shards[-1].extend(shard)
            else:
                shards.append(shard)
        self.silence.admit(len(entities))
        self.arrange(shards)

    def _forget(self, reporting: set[str]) -> None:
        """Drop finished runs, and entities that have been gone for too long to have a baseline."""
        if len(reporting) == len(self.rows) or not self.shards:
            return
        horizon = self.settled - (self.gap if self.monitor.runs else FORGOTTEN_AFTER)
        recent = [shard.track[:, :, SEEN].max(axis=1) >= horizon for shard in self.shards]
        kept = np.concatenate(recent) | np.array([name in reporting for name in self.rows])
        if not kept.all():
            parts = np.split(kept, np.cumsum([len(part) for part in recent]))
            self.silence.keep(kept)
            self.arrange([shard.only(part) for shard, part in zip(self.shards, parts, strict=False)])

    def _score(self, grid: Grid, thresholds: Floats, scoring: Scoring) -> tuple[Rows, Flags]:
        """The rows of the carried anomalies and of the new ones, and which entities reported when."""
        width, carried = len(self.variables), self._unexplained(scoring.feedback)
        present = np.zeros(grid.values.shape[:2], bool)

        def score(shard: Shard, first: int) -> tuple[list[Rows], Ints]:
            part = slice(first, first + len(shard.entities))
            present[part] = ~np.isnan(grid.values[part]).all(axis=2)
            own = replace(grid, entities=grid.entities[part], values=grid.values[part])
            found, track = shard.score(own, thresholds[part], scoring)
            return [rows._replace(key=rows.key + first * width) for rows in found], track

        firsts = accumulate((len(shard.entities) for shard in self.shards), initial=0)
        parallel = grid.values.size > WORTH_A_THREAD and len(self.shards) > 1
        results = list((pool.map if parallel else map)(score, self.shards, firsts))
        self.track = np.concatenate([self.track[:0], *(track for _, track in results)])

        keys = np.array([self._key(series) for series in carried.series], np.int64)[carried.owner]
        old = Rows(
            keys, carried.times, np.ones(len(keys), bool), carried.rows.reshape(-1, len(carried.columns))
        )
        new = findings.concatenate([old.at(slice(0)), *(x for found, _ in results for x in found)])
        findings.count_company(new, len(self.entities), width)
        return findings.in_order(findings.concatenate([old.at(keys >= 0), new])), present

    def _unexplained(self, feedback: Feedback) -> Traces:
        """The carried anomalies, less the samples that works have since been declared for."""
        carried = self.carried
        for works in feedback.works:
            covered = [
                x.entity in self.rows and works.cover(self.entities[self.rows[x.entity]])
                for x in carried.series
            ]
            during = (works.start - self.monitor.step < carried.times) & (carried.times < works.end)
            carried = carried.keep(~(np.array(covered, bool)[carried.owner] & during))
        return carried

    def _carry(self, traces: Traces, keys: Ints, settle: int) -> None:
        active = np.concatenate([self.track[:0], *(shard.track for shard in self.shards)])
        last = active.reshape(-1, 3)[keys, ACTIVE]
        running = (
            (traces.times[traces.first] <= last)
            & (last <= traces.times[traces.last])
            & (settle - last <= self.gap)
        )
        self.carried = traces.keep(running[traces.owner] & (traces.times < settle))

    def _silences(
        self, grid: Grid, present: Flags, muted: Flags, scoring: Scoring, now: int | None
    ) -> list[Finding]:
        # Until the late window has passed, a missing sample may still come.
        grace = max(self.monitor.late_window // grid.step + 1, 2)
        runs = self.silence.listen(grid, present, muted, scoring.clock, scoring.settle, grace)
        dead = self.silence.starved
        anomalies = silent_entities(self.entities, grid, runs, grace)
        if now is not None:
            unheard = np.arange(grid.end, now, grid.step)
            for works in scoring.feedback.works:
                if not works.tags:
                    unheard = unheard[(unheard + grid.step <= works.start) | (unheard >= works.end)]
            if dead + self.silence.due(self.monitor.calendar.clock(unheard, grid.step), grid.step) >= grace:
                anomalies.append(dead_feed(grid.end - dead * grid.step, now - grid.step))
        wait = (grace - 1) * grid.step
        return [
            Finding(
                one,
                [(one.start + wait, True), *([] if one.open else [(one.end + grid.step, False)])],
                one.start,
            )
            for one in anomalies
        ]

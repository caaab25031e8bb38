"""The detector's view of entities that share a clock: all that a checkpoint holds."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import accumulate, product

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray

from kpiloop.detectors.contract import Detector, State
from kpiloop.domain.anomalies import FEED
from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import WEEK
from kpiloop.domain.traces import Series, Traces
from kpiloop.domain.works import Works, under_works
from kpiloop.learning.model import Model
from kpiloop.loop.detect import columns, findings
from kpiloop.loop.detect.feedback import Applied, Feedback
from kpiloop.loop.detect.findings import Finding, Scan
from kpiloop.loop.detect.shard import ACTIVE, SEEN, Rows, Scored, Scoring, Shard, score_shard, take
from kpiloop.loop.detect.silence import Silence, dead_feed, silent_entities

CORES = cpu_count()  # within the container's limit
SHARD_SERIES = 4096
WORTH_A_THREAD = 50_000  # samples
FORGOTTEN_AFTER = 5 * WEEK
DIRECTIONS = {"up": 1, "down": -1, "both": 0}

Listener = Callable[[Grid, Floats, Floats], None]  # told the samples, their expected values and spreads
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
        self.cycled = start  # the time of the last cycle
        self.applied = Applied()
        self.saved = (start, -np.inf)  # `settled` at the last checkpoint, and when that was
        self.scanning = False  # its last scan is not in the store yet
        self.shards: list[Shard] = []
        self.silence = Silence()
        self.carried = replace(Traces.join([]), columns=columns.names(detector))  # open at `settled`
        self.entities: list[Entity] = []
        self.rows: dict[str, int] = {}
        self.latest: Floats = np.zeros((0, len(self.variables), 3))  # as of the frontier
        self._thresholds: tuple[Model, Floats] | None = None

    @property
    def dead_since(self) -> int | None:
        """Since when most entities have delivered nothing, if they have not."""
        return (
            self.frontier - self.silence.dead_steps * self.monitor.step if self.silence.dead_steps else None
        )

    @property
    def series(self) -> int:
        return len(self.entities) * len(self.variables)

    def knows(self, entity: Entity) -> bool:
        return entity.name in self.rows and self.entities[self.rows[entity.name]].tags == entity.tags

    def arrange(self, shards: Sequence[Shard], new: Sequence[Entity] = ()) -> None:
        by_name = {entity.name: entity for entity in (*self.entities, *new)}
        self.shards = [shard for shard in shards if shard.names]
        self.entities = [by_name[name] for shard in shards for name in shard.names]
        self.rows = {entity.name: row for row, entity in enumerate(self.entities)}
        self._thresholds = None

    def state_of(self, entity: Entity) -> State:
        """A copy, which another thread may take during a scan."""
        for shard in self.shards:
            if entity.name in shard.rows:
                return take(shard.state, [shard.rows[entity.name]])
        return self.begin([entity])

    def set_state(self, entity: Entity, state: State) -> None:
        for number, shard in enumerate(self.shards):
            if entity.name in shard.rows:
                changed = shard.copy()
                for name, array in state.items():
                    changed.state[name][shard.rows[entity.name]] = array[0]
                self.shards[number] = changed

    def scan(
        self,
        grid: Grid,
        settle: int,
        now: int,
        model: Model,
        feedback: Feedback,
        live: bool,
        listeners: Sequence[Listener] = (),
    ) -> Scan:
        """Score a grid that starts at `settled`, and make its samples before `settle` final."""
        grid, muted = feedback.without_works(self._aligned(grid))
        bad = np.array([DIRECTIONS[self.monitor.variable(name).bad] for name in self.variables], np.float32)
        clock = self.monitor.calendar.clock(grid.times, grid.step)
        scoring = Scoring(self.detector, clock, feedback, bad, self.gap, grid.index(settle), bool(listeners))
        thresholds = self._thresholds_of(model)
        rows, present = self._score(grid, thresholds, scoring, listeners)

        first = findings.starts(rows, [(self._key(one.series), one) for one in feedback.reviewed])
        keys, width = rows.key[first], len(self.variables)
        series = [
            Series(self.entities[key // width].name, self.variables[key % width]) for key in keys.tolist()
        ]
        traces = Traces(
            series, np.append(first, len(rows.key)), rows.times, self.carried.columns, rows.values
        )
        ends = traces.times[traces.last]
        ongoing = (self.latest.reshape(-1, 3)[keys, ACTIVE] == ends) & (now - ends <= self.gap)
        going = np.flatnonzero(ongoing)
        ongoing[going] = ~self._under(feedback.works, [series[at] for at in going.tolist()], now)
        endings = self._endings(grid, traces, keys, ongoing, now, feedback.works)
        silences = (
            [] if self.monitor.runs else self._silences(grid, present, muted, scoring, now if live else None)
        )

        self._carry(traces, keys, settle)
        self.settled, self.frontier = settle, grid.end
        return Scan(
            grid.start, grid.end, settle, traces, ongoing, endings, thresholds.reshape(-1, 3)[keys], silences
        )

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
            grid = grid.of(np.flatnonzero(judged))
        self._forget({entity.name for entity in grid.entities})
        self._admit([entity for entity in grid.entities if entity.name not in self.rows])
        rows = [self.rows[entity.name] for entity in grid.entities]

        def spread(array: Floats) -> Floats:
            if rows == list(range(len(self.entities))):
                return array
            whole = np.full((len(self.entities), *array.shape[1:]), np.nan, np.float32)
            whole[rows] = array
            return whole

        for row, entity in zip(rows, grid.entities, strict=True):
            self.entities[row] = entity  # its tags may have changed
        return grid.mapped(spread, entities=self.entities)

    def _admit(self, entities: Sequence[Entity]) -> None:
        if not entities:
            return
        most = max(SHARD_SERIES // len(self.detector.variables), 1)
        size = min(most, -(-len(entities) // CORES))
        shards = list(self.shards)
        for first in range(0, len(entities), size):
            some = entities[first : first + size]
            shard = Shard.new([entity.name for entity in some], self.begin(some), len(self.variables))
            if len(shards) >= CORES and len(shards[-1].names) + len(some) <= most:
                shard = shards.pop().joined(shard)
            shards.append(shard)
        self.silence.admit(len(entities))
        self.arrange(shards, entities)

    def _forget(self, reporting: set[str]) -> None:
        """Drop finished runs, and entities that have been gone for too long to have a baseline."""
        if len(reporting) == len(self.rows) or not self.shards:
            return
        horizon = self.settled - (self.gap if self.monitor.runs else FORGOTTEN_AFTER)
        recent = [shard.latest[:, :, SEEN].max(axis=1) >= horizon for shard in self.shards]
        kept = np.concatenate(recent) | np.array([name in reporting for name in self.rows])
        if not kept.all():
            parts = np.split(kept, np.cumsum([len(part) for part in recent]))
            self.silence.keep(kept)
            self.arrange([shard.only(part) for shard, part in zip(self.shards, parts, strict=False)])

    def _score(
        self, grid: Grid, thresholds: Floats, scoring: Scoring, listeners: Sequence[Listener]
    ) -> tuple[Rows, Flags]:
        """The rows of the carried anomalies and of the new ones, and which entities reported when."""
        width, carried = len(self.variables), self._unexplained(scoring.feedback.works)
        present = np.zeros(grid.values.shape[:2], bool)
        firsts = list(accumulate((len(shard.names) for shard in self.shards), initial=0))

        def score(number: int) -> Scored:
            """Each new shard takes the old one's place at once, so that memory never holds both sets."""
            part = slice(firsts[number], firsts[number + 1])
            present[part] = ~np.isnan(grid.values[part]).all(axis=2)
            own = grid.of(part)
            self.shards[number], scored = score_shard(self.shards[number], own, thresholds[part], scoring)
            for listener, band in product(listeners, scored.bands):
                listener(*band)
            rows = [some._replace(key=some.key + part.start * width) for some in scored.rows]
            return scored._replace(rows=rows, bands=[])

        parallel = grid.values.size > WORTH_A_THREAD and len(self.shards) > 1
        results = list((pool.map if parallel else map)(score, range(len(self.shards))))
        self.latest = np.concatenate([self.latest[:0], *(scored.latest for scored in results)])
        self.applied.ongoing = sorted(ids for scored in results for ids in scored.ongoing)

        keys = np.array([self._key(series) for series in carried.series], np.int64)[carried.owner]
        old = Rows(
            keys, carried.times, np.ones(len(keys), bool), carried.rows.reshape(-1, len(carried.columns))
        )
        new = findings.concatenate([old.at(slice(0)), *(x for scored in results for x in scored.rows)])
        findings.count_peers(new, len(self.entities), width)
        return findings.in_order(findings.concatenate([old.at(keys >= 0), new])), present

    def _unexplained(self, planned: Sequence[Works]) -> Traces:
        """The carried anomalies, less the samples that works have since been declared for."""
        carried = self.carried
        if not planned:
            return carried
        each = [carried.series[owner] for owner in carried.owner.tolist()]
        return carried.keep(~self._under(planned, each, carried.times[:, None]))

    def _under(self, planned: Sequence[Works], series: Sequence[Series], times: Ints | int) -> Flags:
        """Whether each series is under works, at one time or at its own."""
        if not planned:
            return np.zeros(len(series), bool)
        owners = [self.entities[self.rows[x.entity]] if x.entity in self.rows else Entity("") for x in series]
        return under_works(planned, owners, times, self.monitor.step, [x.variable for x in series])[:, 0]

    def _endings(
        self, grid: Grid, traces: Traces, keys: Ints, ongoing: Flags, now: int, planned: Sequence[Works]
    ) -> NDArray[np.object_]:
        """An anomaly has recovered only if a sample that is not in one followed it."""
        ends, (entity, column) = traces.times[traces.last], np.divmod(keys, len(self.variables))
        endings = np.where(ongoing, np.array(None), "recovered")
        values = grid.values if self.monitor.kind == "kpi" else np.fmax.reduce(grid.values, 2, keepdims=True)
        after = (ends - grid.start) // grid.step + 1
        followed = (after >= 0) & (after < grid.length)
        followed[followed] = ~np.isnan(values[entity[followed], after[followed], column[followed]])
        for at in np.flatnonzero(~ongoing & ~followed).tolist():
            within = slice(max(after[at], 0), grid.index(ends[at] + self.gap + 1))
            if np.isnan(values[entity[at], within, column[at]]).all():
                until = min(ends[at] + self.gap, now)
                muted = any(
                    self._under(planned, [traces.series[at]], x) for x in (ends[at] + grid.step, until)
                )
                endings[at] = "muted" if muted else "no_data"
        continued = (keys[:-1] == keys[1:]) & (traces.times[traces.first[1:]] == ends[:-1] + grid.step)
        endings[:-1][continued] = None  # by another anomaly, which its expert had not seen
        return endings

    def _carry(self, traces: Traces, keys: Ints, settle: int) -> None:
        active = np.concatenate([self.latest[:0], *(shard.latest for shard in self.shards)])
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
        runs = self.silence.follow(grid, present, muted, scoring.clock, scoring.settle, grace)
        dead = self.silence.dead_steps
        anomalies = silent_entities(self.entities, grid, runs, grace)
        if now is not None:
            awaited = np.arange(grid.end, now, grid.step)
            awaited = awaited[~under_works(scoring.feedback.works, [Entity(FEED)], awaited, grid.step)[0]]
            if dead + self.silence.due(self.monitor.calendar.clock(awaited, grid.step), grid.step) >= grace:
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

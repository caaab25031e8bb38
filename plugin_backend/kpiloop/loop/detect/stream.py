"""The detector's view of entities that share a clock: all that a checkpoint holds."""

from collections.abc import Callable, Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import accumulate, compress, product

import numpy as np
from joblib import cpu_count

from kpiloop.detectors.contract import Detector, State
from kpiloop.domain.anomalies import FEED
from kpiloop.domain.arrays import Flags, Floats, Ints, Records
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import WEEK
from kpiloop.domain.traces import Series, Traces
from kpiloop.domain.works import Works, under_works
from kpiloop.learning.model import Model
from kpiloop.loop.detect import columns, findings
from kpiloop.loop.detect.endings import endings
from kpiloop.loop.detect.feedback import Feedback
from kpiloop.loop.detect.findings import Scan
from kpiloop.loop.detect.fleet import Fleet
from kpiloop.loop.detect.impact import cost_missing
from kpiloop.loop.detect.lasting import Days
from kpiloop.loop.detect.shard import ACTIVE, SCORED, SEEN, Rows, Scored, Scoring, Shard, score_shard, take
from kpiloop.loop.detect.silence import Silence

CORES = cpu_count()  # within the container's limit
SHARD_SERIES = 4096
WORTH_A_THREAD = 50_000  # samples
FORGOTTEN_AFTER = 5 * WEEK

Listener = Callable[[Grid, Floats, Floats], None]  # told the samples, their expected values and spreads
pool = ThreadPoolExecutor(CORES, "shard")


class Stream:
    def __init__(
        self,
        monitor: Monitor,
        detector: Detector,
        start: int,
        begin: Callable[[Sequence[Entity]], State],
        fleet: Fleet | None = None,
    ) -> None:
        """`begin` gives new entities their state. A stream of a few entities is given the `fleet` of all."""
        self.fleet, self.whole = fleet or Fleet(), fleet is None
        self.monitor, self.detector, self.begin = monitor, detector, begin
        self.variables = detector.variables if monitor.kind == "kpi" else ("",)  # one for each series
        self.gap = monitor.gap
        self.settled = self.frontier = start
        self.delivered = start  # most entities have reported up to this time
        self.cycled = self.looked_back = 0  # the time of the last cycle, and of the last search for late runs
        self.ongoing: list[tuple[int, int]] = []  # confirmed anomalies with no normal sample after them yet
        self.saved = (start, -np.inf)  # `settled` at the last checkpoint, and when that was
        self.scanning = False  # its last scan is not in the store yet
        self.shards: list[Shard] = []
        self.silence = Silence(monitor)
        self.carried = replace(Traces.join([]), columns=columns.names(detector))  # open at `settled`
        self.entities: list[Entity] = []
        self.rows: dict[str, int] = {}
        self.latest: Floats = np.zeros((0, len(self.variables), 3))  # as of the frontier
        self._thresholds: tuple[Model, Floats] | None = None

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

    def never_scored(self) -> frozenset[str]:
        blank = (np.isinf(row).all() for shard in self.shards for row in shard.latest[:, :, SCORED])
        return frozenset(compress(self.rows, blank))

    def scratch(self, start: int) -> "Stream":
        """A stream in which to score some of the entities again."""
        scratch = Stream(self.monitor, self.detector, start, self.begin, self.fleet)
        scratch.silence.whole = self.silence
        return scratch

    def adopt(self, scratch: "Stream") -> None:
        """Take over its entities' state, unless the source no longer has the history to train on."""
        untrained = scratch.never_scored() - self.never_scored()
        names = {name for name in scratch.rows if name in self.rows and name not in untrained}
        for number, shard in enumerate(self.shards):
            for other in scratch.shards if not names.isdisjoint(shard.names) else ():
                self.shards[number] = self.shards[number].with_rows(other, names)
        self.silence.adopt([self.rows[x] for x in names], scratch.silence, [scratch.rows[x] for x in names])

        def of(traces: Traces, theirs: bool) -> Traces:
            return traces.keep(
                np.array([(x.entity in names) == theirs for x in traces.series], bool)[traces.owner]
            )

        self.carried = Traces.join([of(self.carried, False), of(scratch.carried, True)])
        self.ongoing = sorted({*self.ongoing, *scratch.ongoing})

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
        self.delivered = grid.delivered if live and not self.monitor.runs else grid.end
        before = self.rows
        grid, muted = feedback.without_works(self._aligned(grid, feedback.closed))
        clock = self.monitor.calendar.clock(grid.times, grid.step)
        scoring = Scoring(self.detector, clock, feedback, self.gap, grid.index(settle), bool(listeners))
        thresholds = self._thresholds_of(model)
        known = np.array([entity.name in before for entity in self.entities], bool)
        rows, present, trends = self._score(grid, thresholds, scoring, listeners)

        first = findings.starts(rows, [(self._key(one.series), one) for one in feedback.reviewed])
        keys, width = rows.key[first], len(self.variables)
        series = [
            Series(self.entities[key // width].name, self.variables[key % width]) for key in keys.tolist()
        ]
        traces = Traces(
            series, np.append(first, len(rows.key)), rows.times, self.carried.columns, rows.values
        )
        newest = self.latest.reshape(-1, 3)[keys, ACTIVE] == traces.times[traces.last]
        # While the feed is late or dead, nothing says that an anomaly has ended.
        until = min(now, self.delivered) if live and not self.monitor.runs else now
        ongoing, ended = endings(self.monitor, grid, traces, keys, newest, until, feedback.works)
        untraced = []
        if not self.monitor.runs:
            untraced = self.silence.follow(
                grid, present, muted, clock, scoring.settle, feedback.works, now if live else None
            )
        started = np.logical_or.accumulate(present, axis=1) | known[:, None]
        absent = (started & ~present & ~muted)[:, : scoring.settle]

        for missing in untraced:
            cost_missing(missing.anomaly, grid.step, len(self.entities))
        if trends:
            days = Days.of(self.monitor, grid, clock, trends, self.fleet)
            untraced = [*untraced, *days.slides(), *days.chronic()]

        self._carry(traces, keys, settle)
        self.settled, self.frontier = settle, grid.end
        lines = thresholds.reshape(-1, 3)[keys]
        return Scan(grid.start, grid.end, settle, traces, ongoing, ended, lines, untraced, absent)

    def _key(self, series: Series) -> int:
        if series.entity not in self.rows or series.variable not in self.variables:
            return -1
        return self.rows[series.entity] * len(self.variables) + self.variables.index(series.variable)

    def _thresholds_of(self, model: Model) -> Floats:
        if self._thresholds is None or self._thresholds[0] is not model:
            self._thresholds = model, model.thresholds_for(list(self.rows), self.variables)
        return self._thresholds[1]

    def _aligned(self, grid: Grid, closed: Container[str]) -> Grid:
        """With a row for every known entity, in the order of the shards."""
        judged = (
            [not self.monitor.is_nominal(entity) for entity in grid.entities]
            if self.monitor.nominal_runs
            else []
        )
        if not all(judged):
            grid = grid.of(np.flatnonzero(judged))
        self._forget({entity.name for entity in grid.entities}, closed)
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

    def _forget(self, reporting: set[str], closed: Container[str]) -> None:
        """Drop finished runs, and entities that have been gone for too long to have a baseline.

        One whose silence is an open incident stays, until it reports again or an expert dismisses that.
        """
        if (
            len(reporting) == len(self.rows)
            or not self.shards
            or (self.silence.state["dead"][0] and FEED not in closed)
        ):
            return
        horizon = self.settled - (self.gap if self.monitor.runs else FORGOTTEN_AFTER)
        recent = [shard.latest[:, :, SEEN].max(axis=1) >= horizon for shard in self.shards]
        kept = np.concatenate(recent) | np.array([name in reporting for name in self.rows])
        kept |= self.silence.overdue & np.array([name not in closed for name in self.rows])
        if not kept.all():
            parts = np.split(kept, np.cumsum([len(part) for part in recent]))
            self.silence.keep(kept)
            self.arrange([shard.only(part) for shard, part in zip(self.shards, parts, strict=False)])

    def _score(
        self, grid: Grid, thresholds: Floats, scoring: Scoring, listeners: Sequence[Listener]
    ) -> tuple[Rows, Flags, dict[int, Records]]:
        """The rows of the carried anomalies and of the new ones, which entities reported when, and trends."""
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
        self.ongoing = sorted(ids for scored in results for ids in scored.ongoing)

        keys = np.array([self._key(series) for series in carried.series], np.int64)[carried.owner]
        old = Rows(
            keys, carried.times, np.ones(len(keys), bool), carried.rows.reshape(-1, len(carried.columns))
        )
        new = findings.concatenate([old.at(slice(0)), *(x for scored in results for x in scored.rows)])
        findings.count_peers(new, len(self.entities), width)
        days = results[0].trends if results else {}
        trends = {day: np.concatenate([scored.trends[day] for scored in results]) for day in days}
        if trends:
            if self.whole:
                self.fleet.follow(trends)
            size, day = (
                carried.columns.index("size"),
                scoring.clock.day[(new.times - grid.start) // grid.step],
            )
            new.values[:, size] = self.fleet.relative(new.values[:, size], day, new.key % width)
        return findings.in_order(findings.concatenate([old.at(keys >= 0), new])), present, trends

    def _unexplained(self, planned: Sequence[Works]) -> Traces:
        """The carried anomalies, less the samples that works have since been declared for."""
        carried = self.carried
        if not planned:
            return carried
        each = [carried.series[owner] for owner in carried.owner.tolist()]
        owners = [self.entities[self.rows[x.entity]] if x.entity in self.rows else Entity("") for x in each]
        times, variables = carried.times[:, None], [x.variable for x in each]
        return carried.keep(~under_works(planned, owners, times, self.monitor.step, variables)[:, 0])

    def _carry(self, traces: Traces, keys: Ints, settle: int) -> None:
        active = np.concatenate([self.latest[:0], *(shard.latest for shard in self.shards)])
        last = active.reshape(-1, 3)[keys, ACTIVE]
        running = (
            (traces.times[traces.first] <= last)
            & (last <= traces.times[traces.last])
            & (settle - last <= self.gap)
        )
        self.carried = traces.keep(running[traces.owner] & (traces.times < settle))

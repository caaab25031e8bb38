"""The detector's view of entities that share a clock: all that a checkpoint holds."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from itertools import compress, filterfalse, product

import numpy as np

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
from kpiloop.loop.detect.findings import Finding, Scan
from kpiloop.loop.detect.fleet import Fleet
from kpiloop.loop.detect.folding import folded
from kpiloop.loop.detect.impact import cost_missing
from kpiloop.loop.detect.lasting import Days
from kpiloop.loop.detect.shard import ACTIVE, CONTINUES, SCORED, SEEN, Begin, Rows, Scored, Scoring
from kpiloop.loop.detect.shards import Shards
from kpiloop.loop.detect.silence import Silence

FORGOTTEN_AFTER = 5 * WEEK

Listener = Callable[[Grid, Floats, Floats], None]  # told the samples, their expected values and spreads


class Stream:
    def __init__(
        self,
        monitor: Monitor,
        detector: Detector,
        start: int,
        begin: Begin,
        shards: Shards | None = None,
        fleet: Fleet | None = None,
    ) -> None:
        """A stream of a few entities is given the `fleet` of all."""
        self.fleet, self.whole = fleet or Fleet(), fleet is None
        self.monitor, self.detector, self.begin = monitor, detector, begin
        self.variables = detector.variables if monitor.kind == "kpi" else ("",)  # one for each series
        self.gap = monitor.gap
        self.settled = self.frontier = start
        self.delivered = start  # most entities have reported up to this time
        self.cycled = self.looked_back = 0  # the time of the last cycle, and of the last search for late runs
        self.ongoing: list[tuple[int, int]] = []  # confirmed anomalies with no normal sample after them yet
        self.saved = (start, -np.inf)  # `settled` at the last checkpoint, and when the next is due
        self.scanning = False  # its last scan is not in the store yet
        self.shards = shards or Shards()
        self.silence = Silence(monitor)
        self.carried = replace(Traces.join([]), columns=columns.names(detector))  # open at `settled`
        self.entities: list[Entity] = []
        self.rows: dict[str, int] = {}
        self.groups: dict[str, str] = {}  # of each entity
        self.latest: Floats = np.zeros((0, len(self.variables), 3))  # as of the frontier
        self.latest_settled: Floats = self.latest
        # The last two times at which any entity had each variable, the newest last.
        self.last_samples: Floats = np.full((len(detector.variables), 2), -np.inf)
        self._thresholds: tuple[Model, Floats] | None = None

    @property
    def series(self) -> int:
        return len(self.entities) * len(self.variables)

    def knows(self, entity: Entity) -> bool:
        return entity.name in self.rows and self.entities[self.rows[entity.name]].tags == entity.tags

    def arrange(self, entities: list[Entity]) -> None:
        self.entities, self.rows = entities, {entity.name: row for row, entity in enumerate(entities)}
        self.groups = {entity.name: self.monitor.group_of(entity) for entity in entities}
        self._thresholds = None

    def state_of(self, entity: Entity) -> State:
        return self.shards.state_of(entity) or self.begin([entity])

    def never_scored(self) -> frozenset[str]:
        return frozenset(compress(self.rows, np.isinf(self.latest_settled[:, :, SCORED].max(axis=1))))

    def scratch(self, start: int) -> "Stream":
        """A stream in which to score some of the entities again."""
        scratch = Stream(self.monitor, self.detector, start, self.begin, fleet=self.fleet)
        scratch.silence.whole = self.silence
        return scratch

    def adopt(self, scratch: "Stream") -> None:
        """Take over its entities' state, unless the source no longer has the history to train on."""
        untrained = scratch.never_scored() - self.never_scored()
        names = {name for name in scratch.rows if name in self.rows and name not in untrained}
        ours, its = [self.rows[x] for x in names], [scratch.rows[x] for x in names]
        self.shards.adopt(scratch.shards, [self.entities[row] for row in ours])
        self.latest_settled[ours] = scratch.latest_settled[its]
        self.silence.adopt(ours, scratch.silence, its)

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
        follows_feed, before = live and not self.monitor.runs, self.rows
        self.delivered = grid.delivered if follows_feed else grid.end
        grid = self._aligned(grid, feedback.closed)
        clock = self.monitor.calendar.clock(grid.times, grid.step)
        scoring = Scoring(self.detector, clock, feedback, self.gap, grid.index(settle), bool(listeners))
        thresholds = self._thresholds_of(model)
        scored = self._score(grid, thresholds, scoring, listeners)
        self.latest, self.latest_settled, self.ongoing = scored.latest, scored.settled, scored.ongoing
        present, reported = np.asarray(scored.sampled.any(axis=2)), np.asarray(scored.sampled.any(axis=0)).T
        self.last_samples = _last_two(self.last_samples, grid.times, reported)
        if self.monitor.kind == "telemetry":  # its variables are one series
            scored, reported = (
                scored._replace(sampled=present[:, :, None]),
                np.asarray(present.any(axis=0))[None],
            )

        traces, keys = self._traces(self._with_carried(scored.rows, scored.trends, grid, scoring), feedback)
        newest = self.latest.reshape(-1, 3)[keys, ACTIVE] == traces.times[traces.last]
        harmful = columns.harmful(traces.rows[traces.last], traces.columns)
        # While the feed is late or dead, nothing says that an anomaly has ended.
        until = min(now, self.delivered) if follows_feed else now
        ongoing, ended = endings(
            self.monitor, grid, scored.sampled, traces, keys, newest, harmful, until, feedback.works
        )
        # Harm whose samples have stopped stays within reach of the next scan.
        reach = np.maximum(traces.times[traces.last], np.where(newest & harmful, grid.end - self.gap, 0))
        traced = traces, reach, ongoing, ended, thresholds.reshape(-1, 3)[keys]

        untraced = self._untraced(grid, present, scored, scoring, now if live else None)
        known = np.array([name in before for name in self.rows], bool)
        self._carry(traces, keys, harmful, settle)
        self.settled, self.frontier = settle, grid.end
        gaps = _gaps(present, reported, known, scored, scoring)
        return Scan(grid.start, grid.end, settle, *traced, untraced, *gaps)

    def _traces(self, rows: Rows, feedback: Feedback) -> tuple[Traces, Ints]:
        """The rows cut into anomalies, and the key of each."""
        reviewed = [(self._key(one.series), one) for one in feedback.reviewed]
        first, names = findings.starts(rows, reviewed, self.carried.columns), self.carried.columns
        keys = rows.key[first]
        places = (x.tolist() for x in np.divmod(keys, len(self.variables)))
        series = [
            Series(self.entities[row].name, self.variables[at]) for row, at in zip(*places, strict=True)
        ]
        return Traces(series, np.append(first, len(rows.key)), rows.times, names, rows.values), keys

    def _untraced(
        self, grid: Grid, present: Flags, scored: Scored, scoring: Scoring, now: int | None
    ) -> list[Finding]:
        """Missing data, slides and chronic cells."""
        found, clock, works = list[Finding](), scoring.clock, scoring.feedback.works
        if not self.monitor.runs:
            found += self.silence.follow(grid, present, scored.muted, clock, scoring.settle, works, now)
        for missing in found:
            cost_missing(missing.anomaly, grid.step, len(self.entities))
        if scored.trends:
            days = Days.of(self.monitor, grid, clock, scored.trends, self.fleet)
            found += [*days.slides(works), *days.chronic()]
        return found

    def _key(self, series: Series) -> int:
        if series.entity not in self.rows or series.variable not in self.variables:
            return -1
        return self.rows[series.entity] * len(self.variables) + self.variables.index(series.variable)

    def _thresholds_of(self, model: Model) -> Floats:
        if self._thresholds is None or self._thresholds[0] is not model:
            self._thresholds = model, model.thresholds_for(list(self.rows), self.variables)
        return self._thresholds[1]

    def _aligned(self, grid: Grid, closed: Container[str]) -> Grid:
        """With a row for every known entity, in the order in which they came."""
        judged = (
            [entity for entity in grid.entities if not self.monitor.is_nominal(entity)]
            if self.monitor.nominal_runs
            else grid.entities
        )
        self._forget({entity.name for entity in judged}, closed)
        if new := [entity for entity in judged if entity.name not in self.rows]:
            self.silence.admit(len(new))
            self.arrange(self.entities + new)
        for entity in filterfalse(self.knows, judged):  # its tags have changed
            self.entities[self.rows[entity.name]] = entity
            self.groups[entity.name] = self.monitor.group_of(entity)
        return grid.over(self.entities)

    def _forget(self, reporting: set[str], closed: Container[str]) -> None:
        """Drop finished runs, and entities that have been gone for too long to have a baseline.

        One whose silence is an open incident stays, until it reports again or an expert dismisses that.
        """
        if reporting >= self.rows.keys() or (self.silence.state["dead"][0] and FEED not in closed):
            return
        horizon = self.settled - (self.gap if self.monitor.runs else FORGOTTEN_AFTER)
        kept = self.latest_settled[:, :, SEEN].max(axis=1) >= horizon
        kept |= np.array([name in reporting for name in self.rows])
        kept |= self.silence.overdue & np.array([name not in closed for name in self.rows])
        if not kept.all():
            self.silence.keep(kept)
            self.arrange(list(compress(self.entities, kept)))

    def _score(
        self, grid: Grid, thresholds: Floats, scoring: Scoring, listeners: Sequence[Listener]
    ) -> Scored:
        """What the shards found, as if they were one."""
        entities, width = len(self.entities), len(self.variables)
        latest, settled = np.empty((2, entities, width, 3))
        sampled, muted = (
            np.empty((entities, grid.length, len(self.detector.variables)), bool),
            np.empty((entities, grid.length), bool),
        )
        trends: dict[int, Records] = {}

        def use(part: Scored) -> tuple[list[Rows], list[tuple[int, int]]]:
            for listener, band in product(listeners, part.bands):
                listener(*band)
            at = np.array([self.rows[name] for name in part.names])
            latest[at], settled[at], sampled[at], muted[at] = (
                part.latest,
                part.settled,
                part.sampled,
                part.muted,
            )
            for day, trend in part.trends.items():
                if day not in trends:  # another thread may be here too
                    trends.setdefault(day, np.empty((entities, width), trend.dtype))
                trends[day][at] = trend
            keys = (at[:, None] * width + np.arange(width)).ravel()
            return [some._replace(key=keys[some.key]) for some in part.rows], part.ongoing

        results = self.shards.score(grid, thresholds, scoring, self.begin, use)
        rows, ongoing = (
            [x for some, _ in results for x in some],
            sorted(x for _, some in results for x in some),
        )
        return Scored([*self.rows], rows, latest, settled, sampled, muted, ongoing, [], trends)

    def _with_carried(
        self, found: list[Rows], trends: dict[int, Records], grid: Grid, scoring: Scoring
    ) -> Rows:
        """The rows of the carried anomalies, and the new ones with what only all shards together tell."""
        width, carried = len(self.variables), self._unexplained(scoring.feedback.works)
        keys = np.array([self._key(series) for series in carried.series], np.int64)[carried.owner]
        old = Rows(
            keys,
            carried.times,
            np.full(len(keys), CONTINUES, np.int8),
            carried.rows.reshape(-1, len(carried.columns)),
        )
        new = findings.concatenate([old.at(slice(0)), *found])
        found.clear()
        findings.count_peers(new, len(self.entities), width)
        if trends:
            if self.whole:
                self.fleet.follow(trends)
            size, day = (
                carried.columns.index("size"),
                scoring.clock.day[(new.times - grid.start) // grid.step],
            )
            new.values[:, size] = self.fleet.sizes(new.values[:, size], day, new.key, trends, self.variables)
        return findings.in_order(findings.concatenate([old.at(keys >= 0), new]))

    def _unexplained(self, planned: Sequence[Works]) -> Traces:
        """The carried anomalies, less the samples that works have since been declared for."""
        carried = self.carried
        if not planned:
            return carried
        each = [carried.series[owner] for owner in carried.owner.tolist()]
        owners = [self.entities[self.rows[x.entity]] if x.entity in self.rows else Entity("") for x in each]
        times, variables = carried.times[:, None], [x.variable for x in each]
        return carried.keep(~under_works(planned, owners, times, self.monitor.step, variables)[:, 0])

    def _carry(self, traces: Traces, keys: Ints, harmful: Flags, settle: int) -> None:
        last = self.latest_settled.reshape(-1, 3)[keys, ACTIVE]
        running = (
            (traces.times[traces.first] <= last)
            & (last <= traces.times[traces.last])
            & (harmful | (settle - last <= self.gap))
        )
        self.carried = folded(traces.keep(running[traces.owner] & (traces.times < settle)))


def _last_two(before: Floats, times: Ints, reported: Flags) -> Floats:
    """`reported` is variables x times. Those up to a variable's newest have been counted before."""
    new = np.where(reported & (times > before[:, 1:]), times, -np.inf)
    return np.sort(np.hstack([before, new]))[:, -2:].copy()


def _gaps(
    present: Flags, reported: Flags, known: Flags, scored: Scored, scoring: Scoring
) -> tuple[Flags, Flags]:
    """A scan's `absent` and `lacking`. An entity that was not `known` starts with its first sample."""
    started = np.logical_or.accumulate(present, axis=1) | known[:, None]
    absent = started & ~present & ~scored.muted
    lacking = present.any(axis=0) & ~reported
    return absent[:, : scoring.settle], lacking[:, : scoring.settle]

"""Tagged points of a live feed, put onto a grid without merging series that the config does not merge."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, now
from kpiloop.domain.words import some
from kpiloop.sources.entities import Entities
from kpiloop.sources.grid import check_size
from kpiloop.sources.overlap import overlapping
from kpiloop.sources.variables import Samples, Variables

AT_ONCE = 500_000  # values
FEW_ENTITIES = 5  # if fewer report in a period, a period in which none does is no sign of a dead feed


@dataclass(frozen=True)
class Points:
    tags: pl.DataFrame  # a row for each run of points of one series
    runs: Ints  # each point's row of `tags`
    times: Ints
    fields: pl.DataFrame

    @staticmethod
    def joined(parts: Sequence["Points"]) -> "Points":
        firsts = np.cumsum([0, *(len(part.tags) for part in parts)], dtype=np.int32)
        return Points(
            pl.concat([part.tags for part in parts]),
            np.concatenate([part.runs + first for part, first in zip(parts, firsts, strict=False)]),
            np.concatenate([part.times for part in parts]),
            pl.concat([part.fields for part in parts]),
        )

    def between(self, start: int, end: int) -> "Points":
        inside = (self.times >= start) & (self.times < end)
        return self if inside.all() else self.take(np.flatnonzero(inside))

    def take(self, at: Ints) -> "Points":
        """These points, with only their own rows of `tags`."""
        used, runs = np.unique(self.runs[at], return_inverse=True)
        return Points(self.tags[used], runs, self.times[at], self.fields[at])

    def split(self, tag: str) -> Iterator[tuple[str, "Points"]]:
        values = pl.DataFrame(
            {"value": self.tags[tag].cast(pl.Categorical).gather(self.runs)}
        ).with_row_index()
        for (value,), part in values.group_by("value", maintain_order=True):
            yield str(value), self.take(part["index"].to_numpy())


class Gridder:
    """It remembers what one read cannot show: which entities exist, and how far the feed has come."""

    def __init__(self, monitor: Monitor, stored: Iterable[tuple[Entity, int]] = ()) -> None:
        self.monitor, self.entities = monitor, Entities(monitor, stored)
        self.problem: str | None = None  # about the newest points, once it has seen them
        self._newest = 0  # the start of the newest period with a point
        self._has_given = False

    def split(self, count: int, part_of: Callable[[Entity], int]) -> list["Gridder"]:
        """For reading parts of the entities elsewhere. `join` then takes in what those have seen."""
        parts = [Gridder(self.monitor) for _ in range(count)]
        for part, entities in zip(parts, self.entities.split(count, part_of), strict=True):
            part.entities, part._newest, part._has_given = entities, self._newest, True
        return parts

    def join(self, parts: Sequence["Gridder"], gave_samples: bool) -> None:
        for part in parts:
            self.entities.learn(part.entities)
            self._newest = max(self._newest, part._newest)
        if problems := [part.problem for part in parts if part.problem is not None]:
            self.problem = max(problems)
        self._refuse_if_all_merged(gave_samples)

    def _refuse_if_all_merged(self, gave_samples: bool) -> None:
        self._has_given |= gave_samples
        if self.problem and not self._has_given:
            raise InvalidInput(self.problem)

    def grid(
        self, variables: Variables, tables: Sequence[Points], start: int, length: int, only: Entity | None
    ) -> Grid:
        step, zeros = self.monitor.step, variables.has_sums and not self.monitor.runs
        found = self._find(tables, start)
        latest = _latest(tables, found)
        if zeros:  # an entity with no point at all has totals too
            latest = {name: entity for name, (entity, _) in self.entities.known.items()} | latest
        entities = [latest[name] for name in sorted(latest) if not only or name == only.name]
        row_of = {entity.name: row for row, entity in enumerate(entities)}

        samples, merges = [], []
        for table, of_run in zip(tables, found, strict=True):
            rows = np.array([row_of.get(one.name, -1) if one else -1 for one in of_run], np.int32)
            if (rows < 0).any():
                table, rows = table.take(np.flatnonzero(rows[table.runs] >= 0)), rows[rows >= 0]
            part = Samples(rows[table.runs], (table.times - start) // step, table.times, table.fields)
            merged = _merged(table, rows, part, variables.unmergeable)
            samples.append(replace(part, merged=merged))
            merges += [table.take(np.flatnonzero(flags)) for flags in merged.values()][:1]
        times = start + step * np.arange(length)
        newest = max((times[one.periods.max()] for one in samples if len(one.periods)), default=-1)
        if newest >= self._newest and not only:
            recent = [one for one in merges if one.times.max() >= newest - self.monitor.late_window]
            self._newest, self.problem = newest, self._merge_problem(recent[0]) if recent else ""

        live = self._live(samples, entities, times, whole=not only) if variables.has_sums else None
        values, volumes, present = _placed(variables, samples, (len(entities), length), live)
        self._refuse_if_all_merged(bool(present.any()))
        grid = Grid(entities, variables.names, start, step, values, volumes)
        return grid if present.all() else grid.of(np.flatnonzero(present))

    def spans(self, tables: Sequence[Points], start: int) -> dict[Entity, tuple[int, int]]:
        found, spans = self._find(tables, start), dict[str, tuple[int, int]]()
        for table, of_run in zip(tables, found, strict=True):
            times = table.times - (table.times - start) % self.monitor.step
            runs = pl.DataFrame({"run": table.runs, "time": times}).group_by("run")
            for run, first, last in runs.agg(first=pl.min("time"), last=pl.max("time")).iter_rows():
                if entity := of_run[run]:
                    before = spans.get(entity.name, (first, last))
                    spans[entity.name] = min(first, before[0]), max(last, before[1])
        return {entity: spans[name] for name, entity in _latest(tables, found).items()}

    def _find(self, tables: Sequence[Points], start: int) -> list[list[Entity | None]]:
        return [
            self.entities.find(x.tags, x.runs, (x.times - start) // self.monitor.step, x.times)
            for x in tables
        ]

    def _merge_problem(self, points: Points) -> str:
        named, tags = self.monitor.entity, points.tags.unique()
        own = [pl.nth(tags.get_column_index(key)) for key in named] or [pl.lit(0)]
        differs = tags.select((pl.all().n_unique().over(own) > 1).any()).row(0)
        keys = [key for key, one in zip(tags.columns, differs, strict=True) if one]
        tag, values = keys[0], sorted(set(points.tags[keys[0]]))
        others = "".join(f" or {key}" for key in keys[1:])
        return (
            f"series that differ in the tag {tag} ({some(values, 5)}){others} would be merged, "
            f"so they are not scored. Score each with `entity: [{', '.join([*named, *keys])}]`, "
            f"choose one with `where: {{{tag}: {values[-1]}}}`, make each a KPI with `variable_tag: {tag}`, "
            'or merge them with `aggregate`, as in `variables: {"*": {aggregate: mean}}`'
        )

    def _live(
        self, samples: Sequence[Samples], entities: Sequence[Entity], times: Ints, whole: bool
    ) -> Flags:
        """Entities x time: where no points means that nothing happened, and not that nothing arrived."""
        reported, events = np.zeros((len(entities), len(times)), np.bool_), False
        for one in samples:
            reported[one.rows, one.periods] = True
            stamps = pl.DataFrame([one.rows, one.periods, one.times], ["row", "period", "time"])
            events = events or stamps.n_unique() > stamps.n_unique(["row", "period"])
        begun = np.logical_or.accumulate(reported, axis=1)
        if self.monitor.runs or not reported.size:
            return begun & np.logical_or.accumulate(reported[:, ::-1], axis=1)[:, ::-1]

        known = self.entities.known
        for row in np.flatnonzero(begun[:, -1]).tolist():
            entity, first = entities[row], int(times[reported[row].argmax()])
            known[entity.name] = entity, min(first, known.get(entity.name, (entity, first))[1])
        reporting = reported.sum(axis=0)
        usually = np.median(reporting[reporting > 0]) if reporting.any() else len(entities)
        alive = (reporting > 0) | ((times <= self._newest) & (not whole or usually < FEW_ENTITIES))
        if not events:  # one point a period is a report, and a late report is no zero
            alive &= times <= max(self._newest - self.monitor.late_window, now() - DAY)
        firsts = np.array([known[entity.name][1] for entity in entities])
        live: Flags = alive & (times >= firsts[:, None])
        return live


def _placed(
    variables: Variables, samples: Sequence[Samples], shape: tuple[int, int], live: Flags | None
) -> tuple[Floats, Floats | None, Flags]:
    """Values, volumes, and which entities have any. A few at a time, as this takes many copies."""
    (entities, length), width = shape, len(variables.names)
    check_size(entities, length, width)
    values, volumes, present = np.empty((*shape, width), np.float32), None, np.empty(entities, np.bool_)
    most = max(AT_ONCE // max(length * width, 1), 1)
    for first in range(0, max(entities, 1), most):
        rows = slice(first, min(first + most, entities))
        own = samples if most >= entities else [_of_rows(one, rows) for one in samples]
        values[rows], some = variables.place(
            own, values[rows].shape[:2], None if live is None else live[rows]
        )
        present[rows] = ~np.isnan(values[rows]).all(axis=(1, 2))
        if some is not None:
            volumes = np.empty_like(values) if volumes is None else volumes
            volumes[rows] = some
    return values, volumes, present


def _of_rows(samples: Samples, rows: slice) -> Samples:
    at = np.flatnonzero((rows.start <= samples.rows) & (samples.rows < rows.stop))
    in_a_run = len(at) and at[-1] - at[0] == len(at) - 1  # as usual, and then nothing is copied
    frame = samples.frame.slice(int(at[0]), len(at)) if in_a_run else samples.frame[at]
    merged = {name: flags[at] for name, flags in samples.merged.items()}
    return Samples(samples.rows[at] - rows.start, samples.periods[at], samples.times[at], frame, merged)


def _latest(tables: Sequence[Points], found: Sequence[Sequence[Entity | None]]) -> dict[str, Entity]:
    """The entities by name. One that moved has its latest group."""
    entities = [entity for of_run in found for entity in of_run]
    ends = [np.zeros(len(table.tags), np.int64) for table in tables]
    for table, end in zip(tables, ends, strict=True):
        np.maximum.at(end, table.runs, table.times)
    order = np.argsort(np.concatenate(ends), kind="stable").tolist() if ends else []
    return {entity.name: entity for run in order if (entity := entities[run])}


def _merged(table: Points, rows: Ints, samples: Samples, fields: Collection[str]) -> dict[str, Flags]:
    """For each of these fields, its points that overlap another series of their entity, if any do."""
    series = table.tags.to_struct().rank("dense")
    if series.n_unique() == len(np.unique(rows)):
        return {}
    owners = pl.DataFrame({"row": rows, "series": series})
    several = owners.select(pl.n_unique("series").over("row") > 1).to_series().to_numpy()[table.runs]
    merged = {}
    for column in (one for one in table.fields if one.name in fields):
        at = np.flatnonzero(
            several
            & (column.is_finite() if column.dtype.is_float() else column.is_not_null())
            .fill_null(False)
            .to_numpy()
        )
        flags = np.zeros(len(column), np.bool_)
        flags[at] = overlapping(
            samples.rows[at], series.to_numpy()[table.runs[at]], samples.periods[at], table.times[at]
        )
        if flags.any():
            merged[column.name] = flags
    return merged

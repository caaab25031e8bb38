"""Sheets gathered into as few grids as hold them without waste."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import polars as pl
import polars.selectors as cs

from kpiloop.domain.arrays import Flags, Ints
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.sources.counters import Readings
from kpiloop.sources.files import spacing
from kpiloop.sources.files.entities import tags_of
from kpiloop.sources.files.sheet import KEYS, NAME, NAMELESS, SERIES, Sheet
from kpiloop.sources.grid import place
from kpiloop.sources.variables import Fields, Samples, Variables

PERIOD = NAMELESS + "period"
MAX_PADDING = 4  # a grid's size, over the time that its entities cover


@dataclass(frozen=True)
class Table:
    grid: Grid
    labels: Flags | None  # entities x time
    counters: Sequence[str] = ()  # the fields that are running totals, of which it holds the rates


@dataclass(frozen=True, order=True)
class _Segment:
    """Consecutive rows of one entity."""

    start: int
    end: int
    entity: str
    rows: range = field(compare=False)


@dataclass
class _SheetGroup:
    """Sheets of one step that are about the same variables or the same entities."""

    step: int
    variables: set[str]
    entities: set[str]
    sheets: list[Sheet]


@dataclass
class _GridPlan:
    """The segments that will share a grid."""

    start: int
    end: int = 0
    covered: int = 0
    entities: set[str] = field(default_factory=set)
    segments: list[_Segment] = field(default_factory=list)

    def fits(self, segment: _Segment) -> bool:
        entities = len(self.entities) + (segment.entity not in self.entities)
        size = entities * (max(self.end, segment.end) - self.start)
        return size <= MAX_PADDING * (self.covered + segment.end - segment.start)

    def add(self, segment: _Segment) -> None:
        self.end = max(self.end, segment.end)
        self.covered += segment.end - segment.start
        self.entities.add(segment.entity)
        self.segments.append(segment)


def grids(
    sheets: Sequence[Sheet], align: bool = False, monitor: Monitor | None = None, kpis: bool = False
) -> list[Table]:
    """Entities of one step that overlap in time share a grid; with `align`, only if they start together.

    The variables are the monitor's, if there is one, and else the columns. If those are `kpis`, running
    totals are looked for among them.
    """
    tables = []
    variables = Variables(monitor, fields_of(sheets)) if monitor else None
    for group in [list(sheets)] if monitor else [one.sheets for one in _sheet_groups(sheets)]:
        frame = _joined(group, monitor)
        columns = frame.drop(*KEYS, PERIOD, strict=False).columns if kpis else []
        declared = variables.counters if variables else dict.fromkeys(columns)
        frame, totals = _with_rates(frame, declared, group[0].step)
        if monitor and totals:
            variables = Variables(monitor, fields_of(sheets), totals)
        plans = _plans(sorted(_segments(frame, group[0].step)), align)
        tables += [replace(_table(frame, plan, group[0], variables), counters=totals) for plan in plans]
    return tables


def _with_rates(
    frame: pl.DataFrame, declared: Mapping[str, bool | None], step: int
) -> tuple[pl.DataFrame, list[str]]:
    """With rates in place of the running totals, and the names of those."""
    if all(one is False for one in declared.values()):
        return frame, []
    keys = (
        frame.select("entity", SERIES).to_struct().rank("dense")
        if SERIES in frame
        else frame["entity"].rle_id()
    )
    readings, rates = Readings(keys.to_numpy(), frame["time"].to_numpy()), []
    for name, one in declared.items():
        found = readings.are_totals(frame[name]) if one is None else None
        if one or (found is not None and found.any()):
            rates.append(readings.rates(frame[name], frame[PERIOD].to_numpy(), step, found))
    return frame.with_columns(rates), [one.name for one in rates]


def fields_of(sheets: Sequence[Sheet]) -> Fields:
    states: dict[str, set[str]] = {}
    for sheet in sheets:
        for name in sheet.variables:
            column = sheet.frame[name]
            states.setdefault(name, set()).update(
                column.drop_nulls().unique() if column.dtype == pl.String else ()
            )
    return {name: sorted(found) or None for name, found in states.items()}


def _sheet_groups(sheets: Sequence[Sheet]) -> list[_SheetGroup]:
    groups: list[_SheetGroup] = []
    for sheet in sheets:
        variables, entities = set(sheet.variables), set(sheet.frame["entity"].unique())
        for group in groups:
            alike = 2 * len(variables & group.variables) > len(variables | group.variables)
            if group.step == sheet.step and (alike or 2 * len(entities & group.entities) > len(entities)):
                group.variables |= variables
                group.entities |= entities
                group.sheets.append(sheet)
                break
        else:
            groups.append(_SheetGroup(sheet.step, variables, entities, [sheet]))
    return groups


def _joined(sheets: list[Sheet], monitor: Monitor | None) -> pl.DataFrame:
    """One frame with each entity's rows together and in order. Where sheets overlap, the later one wins."""
    frames = [
        sheet.frame.with_columns(pl.Series(PERIOD, spacing.periods(sheet, monitor))) for sheet in sheets
    ]
    frame = pl.concat(frames, how="diagonal_relaxed")
    if len(frames) > 1 and frame["entity"].n_unique() < sum(one["entity"].n_unique() for one in frames):
        keys = [key for key in ("entity", "time", SERIES) if key in frame]
        if frame.n_unique(keys) < len(frame):
            frame = frame.group_by(keys).agg(pl.all().last(ignore_nulls=True))
        frame = frame.sort("entity", PERIOD, "time")
    return frame


def _segments(frame: pl.DataFrame, step: int) -> Iterator[_Segment]:
    times, first = frame[PERIOD].to_numpy(), 0
    for length, entity in frame["entity"].rle().struct.unnest().iter_rows():
        cuts = first + spacing.split_points(times[first : first + length], step)
        for low, high in pairwise([first, *cuts.tolist(), first + length]):
            yield _Segment(int(times[low]), int(times[high - 1]) + step, entity, range(low, high))
        first += length


def _plans(segments: list[_Segment], align: bool) -> list[_GridPlan]:
    plans: list[_GridPlan] = []
    near: list[_GridPlan] = []
    for segment in segments:
        near = [one for one in near if (one.start == segment.start if align else one.end > segment.start)]
        plan = next((one for one in near if one.fits(segment)), None)
        if plan is None:
            plan = _GridPlan(segment.start)
            plans.append(plan)
            near.append(plan)
        plan.add(segment)
    return plans


def _table(frame: pl.DataFrame, plan: _GridPlan, like: Sheet, variables: Variables | None) -> Table:
    segments = sorted(plan.segments, key=lambda one: one.rows.start)
    row_of = {name: row for row, name in enumerate(sorted(plan.entities))}
    rows = np.repeat([row_of[one.entity] for one in segments], [len(one.rows) for one in segments])
    if len(rows) < len(frame):
        frame = frame[np.concatenate([np.arange(one.rows.start, one.rows.stop) for one in segments])]
    periods = (frame[PERIOD].to_numpy() - plan.start) // like.step
    shape = len(row_of), int(periods.max()) + 1
    samples = frame.drop(*KEYS, PERIOD, strict=False)
    if variables is None:
        names, values, volumes = tuple(samples.columns), place(rows, periods, samples, shape), None
    else:
        # A base station reports every period, so what is suspect or absent is unknown, and never zero.
        live = _live(rows, periods, shape, frame) if variables.has_sums and not like.stamped_end else None
        if like.stamped_end and like.own_step and like.own_step < like.step:
            samples = _whole_sums(frame, variables.summed, like.step // like.own_step).select(samples.columns)
        points = Samples(rows, periods, frame["time"].to_numpy(), samples)
        names, (values, volumes) = variables.names, variables.place([points], shape, live)
    labels = None
    if "label" in frame and frame["label"].count():
        labels, marked = np.zeros(shape, np.bool_), frame["label"].fill_null(False).to_numpy()
        labels[rows[marked], periods[marked]] = True
    entities = _entities(frame, like, variables.monitor if variables else None)
    return Table(Grid(entities, names, plan.start, like.step, values, volumes), labels)


def _whole_sums(frame: pl.DataFrame, fields: set[str], parts: int) -> pl.DataFrame:
    """Three quarters of an hour are not summed into the hour."""
    summed = cs.by_name(fields, require_all=False)
    return frame.with_columns(pl.when(summed.count().over("entity", PERIOD) >= parts).then(summed))


def _live(rows: Ints, periods: Ints, shape: tuple[int, int], frame: pl.DataFrame) -> Flags:
    """Where no row means no event: after an entity's first row, unless all of several entities are silent."""
    seen = np.zeros(shape, np.bool_)
    seen[rows, periods] = True
    feed = seen.any(axis=0) | (shape[0] == 1 and spacing.are_events(frame))
    live: Flags = np.logical_or.accumulate(seen, axis=1) & feed
    return live


def _entities(frame: pl.DataFrame, like: Sheet, monitor: Monitor | None) -> list[Entity]:
    """By name. Their tags have the monitor's keys, so that its planned works find them."""
    keys = monitor.entity if monitor and monitor.entity else (like.entity_tag,)
    group_key = (monitor and monitor.group) or like.group_tag or "group"
    found = []
    latest = frame.group_by("entity").agg(
        pl.col(x).last(ignore_nulls=True) for x in (NAME, "group") if x in frame
    )
    for row in sorted(latest.iter_rows(named=True), key=lambda row: row["entity"]):
        tags = tags_of(row.get(NAME) or row["entity"], keys)
        found.append(Entity(row["entity"], tags | ({group_key: row["group"]} if row.get("group") else {})))
    return found

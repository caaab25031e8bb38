"""Sheets gathered into as few grids as hold them without waste."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl
import polars.selectors as cs

from kpiloop.domain.arrays import Flags
from kpiloop.domain.grid import Entity, Grid
from kpiloop.sources.files import spacing
from kpiloop.sources.files.sheet import KEYS, Sheet
from kpiloop.sources.grid import place

MAX_PADDING = 4  # a grid's size, over the time that its entities cover


@dataclass(frozen=True)
class Table:
    grid: Grid
    labels: Flags | None  # entities x time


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


def grids(sheets: Sequence[Sheet], align: bool = False) -> list[Table]:
    """Entities of one step that overlap in time share a grid; with `align`, only if they start together."""
    tables = []
    for group in _sheet_groups(sheets):
        frame = _joined(group.sheets)
        plans = _plans(sorted(_segments(frame, group.step)), align)
        tables += [_table(frame, plan, group.sheets[0]) for plan in plans]
    return tables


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


def _joined(sheets: list[Sheet]) -> pl.DataFrame:
    """One frame with each entity's rows together and in order. Where sheets overlap, the later one wins."""
    frames = [
        sheet.frame.with_columns(cs.float().cast(pl.Float32), pl.Series("\0period", spacing.periods(sheet)))
        for sheet in sheets
    ]
    frame = pl.concat(frames, how="diagonal")
    if len(frames) > 1 and frame["entity"].n_unique() < sum(one["entity"].n_unique() for one in frames):
        frame = frame.group_by("entity", "time").agg(pl.all().drop_nulls().last()).sort("entity", "\0period")
    return frame.with_columns(time="\0period").drop("\0period")


def _segments(frame: pl.DataFrame, step: int) -> Iterator[_Segment]:
    times, first = frame["time"].to_numpy(), 0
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


def _table(frame: pl.DataFrame, plan: _GridPlan, like: Sheet) -> Table:
    segments = sorted(plan.segments, key=lambda one: one.rows.start)
    row_of = {name: row for row, name in enumerate(sorted(plan.entities))}
    rows = np.repeat([row_of[one.entity] for one in segments], [len(one.rows) for one in segments])
    if len(rows) < len(frame):
        frame = frame[np.concatenate([np.arange(one.rows.start, one.rows.stop) for one in segments])]
    periods = (frame["time"].to_numpy() - plan.start) // like.step
    shape = len(row_of), int(periods.max()) + 1
    samples = frame.drop(KEYS, strict=False)
    values = place(rows, periods, samples.to_numpy(order="c"), shape)

    tags = {name: {like.entity_tag: name} for name in row_of}
    if like.group_tag:
        for name, site in frame.select("entity", "group").drop_nulls().unique("entity", keep="last").rows():
            tags[name][like.group_tag] = site
    labels = None
    if "label" in frame and frame["label"].count():
        labels, marked = np.zeros(shape, np.bool_), frame["label"].fill_null(False).to_numpy()
        labels[rows[marked], periods[marked]] = True
    entities = [Entity(name, tags[name]) for name in row_of]
    return Table(Grid(entities, tuple(samples.columns), plan.start, like.step, values), labels)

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

EMPTIEST = 4  # a grid's size, over the time that its entities cover


@dataclass(frozen=True)
class Table:
    grid: Grid
    labels: Flags | None  # entities x time


@dataclass(frozen=True, order=True)
class _Stretch:
    """Consecutive rows of one entity."""

    start: int
    end: int
    entity: str
    rows: range = field(compare=False)


@dataclass
class _Family:
    """Sheets of one step that are about the same variables or the same entities."""

    step: int
    variables: set[str]
    entities: set[str]
    sheets: list[Sheet]


@dataclass
class _Draft:
    """The stretches that will share a grid."""

    start: int
    end: int = 0
    covered: int = 0
    entities: set[str] = field(default_factory=set)
    stretches: list[_Stretch] = field(default_factory=list)

    def fits(self, stretch: _Stretch) -> bool:
        entities = len(self.entities) + (stretch.entity not in self.entities)
        size = entities * (max(self.end, stretch.end) - self.start)
        return size <= EMPTIEST * (self.covered + stretch.end - stretch.start)

    def add(self, stretch: _Stretch) -> None:
        self.end = max(self.end, stretch.end)
        self.covered += stretch.end - stretch.start
        self.entities.add(stretch.entity)
        self.stretches.append(stretch)


def grids(sheets: Sequence[Sheet], align: bool = False) -> list[Table]:
    """Entities of one step that overlap in time share a grid; with `align`, only if they start together."""
    tables = []
    for family in _families(sheets):
        frame = _joined(family.sheets)
        drafts = _drafts(sorted(_stretches(frame, family.step)), align)
        tables += [_table(frame, draft, family.sheets[0]) for draft in drafts]
    return tables


def _families(sheets: Sequence[Sheet]) -> list[_Family]:
    families: list[_Family] = []
    for sheet in sheets:
        variables, entities = set(sheet.variables), set(sheet.frame["entity"].unique())
        for family in families:
            alike = 2 * len(variables & family.variables) > len(variables | family.variables)
            if family.step == sheet.step and (alike or 2 * len(entities & family.entities) > len(entities)):
                family.variables |= variables
                family.entities |= entities
                family.sheets.append(sheet)
                break
        else:
            families.append(_Family(sheet.step, variables, entities, [sheet]))
    return families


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


def _stretches(frame: pl.DataFrame, step: int) -> Iterator[_Stretch]:
    times, first = frame["time"].to_numpy(), 0
    for length, entity in frame["entity"].rle().struct.unnest().iter_rows():
        cuts = first + spacing.breaks(times[first : first + length], step)
        for low, high in pairwise([first, *cuts.tolist(), first + length]):
            yield _Stretch(int(times[low]), int(times[high - 1]) + step, entity, range(low, high))
        first += length


def _drafts(stretches: list[_Stretch], align: bool) -> list[_Draft]:
    drafts: list[_Draft] = []
    near: list[_Draft] = []
    for stretch in stretches:
        near = [one for one in near if (one.start == stretch.start if align else one.end > stretch.start)]
        draft = next((one for one in near if one.fits(stretch)), None)
        if draft is None:
            draft = _Draft(stretch.start)
            drafts.append(draft)
            near.append(draft)
        draft.add(stretch)
    return drafts


def _table(frame: pl.DataFrame, draft: _Draft, like: Sheet) -> Table:
    stretches = sorted(draft.stretches, key=lambda one: one.rows.start)
    row_of = {name: row for row, name in enumerate(sorted(draft.entities))}
    rows = np.repeat([row_of[one.entity] for one in stretches], [len(one.rows) for one in stretches])
    if len(rows) < len(frame):
        frame = frame[np.concatenate([np.arange(one.rows.start, one.rows.stop) for one in stretches])]
    periods = (frame["time"].to_numpy() - draft.start) // like.step
    shape = len(row_of), int(periods.max()) + 1
    samples = frame.drop(KEYS, strict=False)
    values = place(rows, periods, samples.to_numpy(order="c"), shape)

    tags = {name: {like.entity_tag: name} for name in row_of}
    if like.group_tag:
        for name, group in frame.select("entity", "group").drop_nulls().unique("entity", keep="last").rows():
            tags[name][like.group_tag] = group
    labels = None
    if "label" in frame and frame["label"].count():
        labels, marked = np.zeros(shape, np.bool_), frame["label"].fill_null(False).to_numpy()
        labels[rows[marked], periods[marked]] = True
    entities = [Entity(name, tags[name]) for name in row_of]
    return Table(Grid(entities, tuple(samples.columns), draft.start, like.step, values), labels)

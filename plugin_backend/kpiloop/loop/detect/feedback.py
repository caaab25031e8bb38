"""What verdicts and planned works tell a detector about a stretch of samples."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kpiloop.detectors.contract import EXCLUDE, RESET
from kpiloop.domain.arrays import Flags, Ints
from kpiloop.domain.grid import Grid
from kpiloop.domain.traces import Series
from kpiloop.domain.works import Works, under_works


class Span(NamedTuple):
    series: Series
    start: int
    end: int
    ongoing: tuple[int, int] | None = None  # its incident and anomaly, if it lasts until a normal sample


class Reviewed(NamedTuple):
    series: Series
    end: int
    peak: float
    dismissed: bool
    over: bool  # the expert said that it had ended


@dataclass(frozen=True)
class Feedback:
    excluded: Sequence[Span] = ()
    resets: Sequence[Span] = ()
    reviewed: Sequence[Reviewed] = ()
    works: Sequence[Works] = ()
    closed: Container[str] = ()  # the entities, and the feed, whose silence an expert has dismissed

    def without_works(self, grid: Grid) -> tuple[Grid, Flags]:
        """The grid with the samples under planned works missing, and which those are, entities x time."""
        muted = under_works(self.works, grid.entities, grid.times, grid.step)
        single = {works.variable for works in self.works}.intersection(grid.variables)
        if not (single or muted.any()):
            return grid, muted
        hidden, missing = np.repeat(muted[:, :, None], len(grid.variables), axis=2), np.isnan(grid.values)
        for name in single:
            under = under_works(self.works, grid.entities, grid.times, grid.step, [name] * len(muted))
            hidden[under, grid.variables.index(name)] = True
            muted |= under & (hidden | missing).all(axis=2) & ~missing.all(axis=2)
        return grid.mapped(lambda array: np.where(hidden, np.float32(np.nan), array)), muted

    def marks(self, grid: Grid, rows: Mapping[str, int]) -> Ints:
        marks = np.zeros(grid.values.shape, np.uint8)
        for mark, span, row, columns in self.spans_in(grid, rows):
            marks[row, grid.index(span.start - grid.step + 1) : grid.index(span.end + 1), columns] = mark
        return marks

    def spans_in(self, grid: Grid, rows: Mapping[str, int]) -> Iterator[tuple[int, Span, int, slice]]:
        """Those of these entities, each with its mark, and its row and columns in the grid."""
        for entity in filter(self._by_entity.__contains__, rows):
            for mark, span in self._by_entity[entity]:
                if columns := _columns_of(grid, span.series):
                    yield mark, span, rows[entity], columns

    @cached_property
    def _by_entity(self) -> dict[str, list[tuple[int, Span]]]:
        """Or each shard would look through the spans of all the others."""
        found: dict[str, list[tuple[int, Span]]] = {}
        for mark, spans in ((EXCLUDE, self.excluded), (RESET, self.resets)):
            for span in spans:
                found.setdefault(span.series.entity, []).append((mark, span))
        return found


def _columns_of(grid: Grid, series: Series) -> slice | None:
    """The series' place among the grid's variables, if the config still has it."""
    if not series.variable:
        return slice(None)
    if series.variable not in grid.variables:
        return None
    index = grid.variables.index(series.variable)
    return slice(index, index + 1)

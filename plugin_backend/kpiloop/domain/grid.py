"""Samples on a regular grid, and the sources that give them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from kpiloop.domain.arrays import Flags, Floats, Ints


@dataclass(frozen=True, slots=True)
class Entity:
    """A cell, server or flight. Its name is unique in its monitor."""

    name: str
    tags: Mapping[str, str] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Grid:
    """Entities that share a clock. A sample's time is the start of its period."""

    entities: Sequence[Entity]
    variables: tuple[str, ...]
    start: int
    step: int
    values: Floats  # float32, entities x time x variables; NaN is missing, never zero
    volumes: Floats | None = None  # the same shape: the traffic behind each rate, and NaN for other variables

    @property
    def length(self) -> int:
        return int(self.values.shape[1])

    @property
    def end(self) -> int:
        """Just past the last period."""
        return self.start + self.length * self.step

    @property
    def times(self) -> Ints:
        return np.arange(self.start, self.end, self.step, dtype=np.int64)

    @property
    def present(self) -> Flags:
        """Entities x time: there is a sample of any variable."""
        return ~np.asarray(np.isnan(self.values).all(axis=2))

    @property
    def reported(self) -> Ints:
        """The indices of the times at which any entity has a sample."""
        return np.flatnonzero(~np.isnan(self.values).all(axis=(0, 2)))

    @property
    def delivered(self) -> int:
        """The time up to which at least half of the entities have reported."""
        present = self.present
        behind = np.sort(present[:, ::-1].argmax(axis=1)[present.any(axis=1)]) if present.any() else [0]
        return self.end - int(behind[(len(behind) - 1) // 2]) * self.step

    def index(self, moment: int) -> int:
        """How many samples lie before this time."""
        return min(max(-((self.start - moment) // self.step), 0), self.length)

    def between(self, start: int, end: int) -> Self:
        first, last = self.index(start), self.index(end)
        return self.mapped(lambda array: array[:, first:last], start=self.start + first * self.step)

    def of(self, rows: Ints | slice) -> Self:
        """Only these entities."""
        entities = self.entities[rows] if isinstance(rows, slice) else [self.entities[row] for row in rows]
        return self.mapped(lambda array: array[rows], entities=entities)

    def over(self, entities: Sequence[Entity]) -> Self:
        """With a row for each of these entities, and for no other."""
        own = {entity.name: row for row, entity in enumerate(self.entities)}
        rows = [own.get(entity.name, -1) for entity in entities]
        if rows == list(range(len(own))):
            return replace(self, entities=entities)

        def spread(array: Floats) -> Floats:
            whole = array[rows] if own else np.empty((len(rows), *array.shape[1:]), np.float32)
            whole[np.equal(rows, -1)] = np.nan
            return whole

        return self.mapped(spread, entities=entities)

    def mapped(self, change: Callable[[Floats], Floats], **fields: Any) -> Self:
        """With the same change to its values and its volumes."""
        volumes = None if self.volumes is None else change(self.volumes)
        return replace(self, values=change(self.values), volumes=volumes, **fields)


class Source(Protocol):
    """Gives all that was asked or raises Unavailable: a partial read must never look like an outage."""

    def variables(self) -> tuple[str, ...]:
        """The variables of every grid that `read` gives, in order."""

    def read(self, start: int, end: int, entity: Entity | None = None) -> Grid:
        """The grid from `start` up to `end`, both on the grid, of the entities that have a sample in it."""

    def spans(self, start: int, end: int) -> dict[Entity, tuple[int, int]]:
        """The entities with a sample in that time, and the periods of their first and last."""


@dataclass(frozen=True)
class Recording:
    """A source over samples that are already in memory: files and simulations."""

    grid: Grid

    def variables(self) -> tuple[str, ...]:
        return self.grid.variables

    def read(self, start: int, end: int, entity: Entity | None = None) -> Grid:
        part = self.grid.between(start, end)
        if entity is not None:
            part = part.of(np.flatnonzero([entity == known for known in part.entities]))
        if (part.start, part.end) != (start, end):
            before = min(max(part.start - start, 0), end - start) // part.step
            padding = (0, 0), (before, (end - start) // part.step - before - part.length), (0, 0)
            part = part.mapped(lambda array: np.pad(array, padding, constant_values=np.nan), start=start)
        present = ~np.isnan(part.values).all(axis=(1, 2))
        return part if present.all() else part.of(np.flatnonzero(present))

    def spans(self, start: int, end: int) -> dict[Entity, tuple[int, int]]:
        grid = self.read(start, end)
        times = (grid.times[~np.isnan(values).all(axis=1)] for values in grid.values)
        return {entity: (int(at[0]), int(at[-1])) for entity, at in zip(grid.entities, times, strict=True)}

"""A monitor's samples in InfluxDB, as a grid. InfluxQL and Flux differ only in how they fetch rows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from kpiloop.domain.arrays import Floats, Ints
from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import HOUR, MINUTE
from kpiloop.sources.grid import check_size, place
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.line_protocol import restored, stored

NUMERIC = ("float", "integer", "unsigned")
CACHED_ENTITIES = 200_000


@dataclass(frozen=True)
class Rows:
    """Part of a reply: runs of rows, each of one series."""

    tags: pl.DataFrame  # a row for each run, and a column for each of the source's `keys`
    lengths: Ints  # of the runs
    times: Ints
    values: Floats  # float32, rows x the source's `fields`


class InfluxSource(ABC):
    def __init__(self, monitor: Monitor, client: InfluxClient) -> None:
        self.monitor, self.client = monitor, client
        self.keys = tuple(dict.fromkeys([*monitor.entity, *filter(None, [monitor.group])]))
        self._entity = lru_cache(CACHED_ENTITIES)(self._new_entity)

    @abstractmethod
    def fetch(self, start: int, end: int, tags: Mapping[str, str]) -> list[Rows]:
        """The raw rows stamped from `start` up to `end`, of the series with these tags."""

    def field_types(self) -> dict[str, str]:
        return self.client.field_types(self.monitor.measurement or "")

    def tag_keys(self) -> tuple[str, ...]:
        return self.client.tag_keys(self.monitor.measurement or "")

    def problems(self) -> list[str]:
        """Where the monitor's settings do not fit what InfluxDB holds."""
        monitor, types, keys = self.monitor, self.field_types(), self.tag_keys()
        problems = [
            f"there is no {kind} {name!r}; there are {', '.join(sorted(known)) or 'none'}"
            for kind, names, known in (
                ("field", self.fields, types),
                ("tag", (*self.keys, *monitor.where), keys),
            )
            for name in names
            if name not in known
        ]
        if not monitor.entity and (others := [key for key in keys if key not in monitor.where]):
            problems.append(
                f"no entity is named, so series that differ in {', '.join(others)} are averaged into one; "
                f"to judge each alone, add entity: [{', '.join(others)}]"
            )
        return problems

    def variables(self) -> tuple[str, ...]:
        return self._variables

    @cached_property
    def _variables(self) -> tuple[str, ...]:
        if self.monitor.variables:
            return tuple(self.monitor.variables)
        found = sorted(
            name for name, kind in self.field_types().items() if kind in NUMERIC and name != "label"
        )
        if not found:
            raise Unavailable(
                f"found no numeric field in {self.monitor.measurement or 'the Flux query'} "
                f"of the database {self.client.settings.database}; check both names"
            )
        return tuple(found)

    @cached_property
    def fields(self) -> tuple[str, ...]:
        """What is fetched: each plain variable, and both sides of each ratio."""
        fields = tuple(dict.fromkeys(field for name in self._variables for field in self._parts(name)))
        for name, kind in self.field_types().items() if self.monitor.variables else ():
            if name in fields and kind not in NUMERIC:
                raise InvalidInput(f"the field {name} is a {kind}, and a variable must be a number")
        return fields

    def _parts(self, name: str) -> tuple[str, ...]:
        variable = self.monitor.variable(name)
        return (
            (variable.numerator, variable.denominator)
            if variable.numerator and variable.denominator
            else (name,)
        )

    @cached_property
    def _stamp_offset(self) -> int:
        """How much later than a period its stamps lie. A stamp on the hour ends the hour before."""
        if self.monitor.stamped == "start":
            return 0
        winter, summer = self.monitor.calendar.seasons
        # Periods keep summer time, so in winter the local midnight that ends one comes an hour late.
        return 1 + (summer - winter if self.monitor.step > HOUR else 0)

    def read(self, start: int, end: int, entity: Entity | None = None) -> Grid:
        step, length = self.monitor.step, max(end - start, 0) // self.monitor.step
        check_size(1, length, len(self.fields))
        tags = dict(self.monitor.where)
        if entity:
            tags |= {key: entity.tags[key] for key in self.monitor.entity if key in entity.tags}
        first = start + self._stamp_offset
        parts = self._fetch_in_slices(first, first + length * step, tags) if length else []
        if not parts:
            return Grid(
                [], self._variables, start, step, np.empty((0, length, len(self._variables)), np.float32)
            )

        lengths = np.concatenate([part.lengths for part in parts])
        periods = (np.concatenate([part.times for part in parts]) - first) // step
        entities, rows = self._entities(
            pl.concat([part.tags for part in parts]), periods[np.cumsum(lengths) - 1], entity
        )
        rows, samples = np.repeat(rows, lengths), np.concatenate([part.values for part in parts])
        wanted = (rows >= 0) & (periods >= 0) & (periods < length)
        if not wanted.all():
            rows, periods, samples = rows[wanted], periods[wanted], samples[wanted]
        values = self._to_grid(rows, periods, samples, (len(entities), length))
        present = ~np.isnan(values).all(axis=(1, 2))
        if not present.all():
            entities, values = [entities[row] for row in np.flatnonzero(present)], values[present]
        return Grid(entities, self._variables, start, step, values)

    def _fetch_in_slices(self, start: int, end: int, tags: Mapping[str, str]) -> list[Rows]:
        """InfluxDB 3 Core refuses a query over too many files, and each holds ten minutes."""
        try:
            return [part for part in self.fetch(start, end, tags) if len(part.times)]
        except Unavailable as error:
            if "exceeding the file limit" not in str(error) or end - start <= 10 * MINUTE:
                raise
        middle = (start + end) // 2
        return self._fetch_in_slices(start, middle, tags) + self._fetch_in_slices(middle, end, tags)

    def _entities(self, tags: pl.DataFrame, latest: Ints, only: Entity | None) -> tuple[list[Entity], Ints]:
        """The entities by name, and each run's row among them or -1. One that moved has its latest group."""
        found = [self._entity(values) for values in tags.iter_rows()]
        by_name = {found[run].name: found[run] for run in np.argsort(latest, kind="stable").tolist()}
        # A series with none of the entity's tags, such as a network total, is no entity.
        names = sorted(name for name, one in by_name.items() if self._is_named(one))
        if not names and set(keys := self.tag_keys()).isdisjoint(self.monitor.entity):
            raise InvalidInput(
                f"no series has the tag {' or '.join(self.monitor.entity)}, which entity names; "
                f"the tags are {', '.join(keys) or 'none'}"
            )
        row_of = {
            name: row for row, name in enumerate([name for name in names if not only or name == only.name])
        }
        return [by_name[name] for name in row_of], np.array([row_of.get(one.name, -1) for one in found])

    def _is_named(self, entity: Entity) -> bool:
        return not self.monitor.entity or not entity.tags.keys().isdisjoint(self.monitor.entity)

    def _new_entity(self, values: tuple[str | None, ...]) -> Entity:
        return self.monitor.entity_of(
            {key: restored(one or "") for key, one in zip(self.keys, values, strict=False)}
        )

    def _to_grid(self, rows: Ints, periods: Ints, samples: Floats, shape: tuple[int, int]) -> Floats:
        """A ratio is the sum of its numerators over the sum of its denominators, from rows that have both."""
        parts = [self._parts(name) for name in self._variables]
        ratios = [index for index, fields in enumerate(parts) if len(fields) == 2]
        if not ratios:
            return place(rows, periods, samples, shape)
        sources = [fields[0] for fields in parts] + [parts[index][1] for index in ratios]
        samples = samples[:, [self.fields.index(field) for field in sources]]
        volumes = range(len(parts), len(sources))
        for pair in map(list, zip(ratios, volumes, strict=True)):
            samples[:, pair] = np.where(
                np.isfinite(samples[:, pair]).all(1, keepdims=True), samples[:, pair], np.nan
            )
        placed = place(rows, periods, samples, shape, summed={*ratios, *volumes})
        values = np.ascontiguousarray(placed[..., : len(parts)])
        for index, column in zip(ratios, volumes, strict=True):
            volume, least = placed[..., column], self.monitor.variable(self._variables[index]).min_volume
            values[..., index] /= np.where((volume >= least) & (volume > 0), volume, np.nan)
        return values


def stored_forms(value: str) -> list[str]:
    """How InfluxDB may hold a tag: as kpiloop writes it, or as another writer got it in."""
    return list(dict.fromkeys([stored(value), *([value] if value.isprintable() else [])]))

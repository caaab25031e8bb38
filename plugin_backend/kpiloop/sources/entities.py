"""The names of a live source's entities, which must stay the same from one read to the next."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import polars as pl

from kpiloop.domain.arrays import Ints
from kpiloop.domain.grid import Entity
from kpiloop.domain.monitor import Monitor
from kpiloop.sources.overlap import overlapping

CACHED = 200_000

Tags = tuple[str, ...]  # the values of `Entities.keys`


class Entities:
    """An entity that moves to another group keeps its name. But where two groups report one name side by
    side, as cell 1 of two sites does, these are two entities: `north/1` and `south/1`.

    That is remembered, so that `north/1` keeps its name while the south is silent.
    """

    def __init__(self, monitor: Monitor, stored: Iterable[tuple[Entity, int]] = ()) -> None:
        """`stored` holds the entities of earlier runs, each with a time at which it existed."""
        self.monitor = monitor
        self.keys = tuple(dict.fromkeys([*monitor.entity, *filter(None, [monitor.group])]))
        self.known = {entity.name: (entity, time) for entity, time in stored}
        self._entity = lru_cache(CACHED)(self._new_entity)
        self._seen: dict[str, str | None] = {}  # each name's group when it was last read
        self._shared: dict[str, str | None] = {}  # names in several groups, and the group that had one first
        for entity, _ in self.known.values():
            tags = dict(entity.tags)
            name = monitor.entity_of(tags).name
            if entity.name == monitor.entity_of(tags, with_group=True).name != name:
                self._shared[name] = self._first_group(name)

    def _first_group(self, name: str) -> str | None:
        if name not in self.known:
            return None
        entity = self.known[name][0]
        renamed = self.monitor.entity_of(dict(entity.tags), with_group=True).name in self.known
        return None if renamed else self._group(entity)

    def find(self, tags: pl.DataFrame, runs: Ints, periods: Ints, times: Ints) -> list[Entity | None]:
        """The entity of each row of `tags`. The other arguments give each sample's row, period and time.

        A series with none of the entity's tags, such as a network total, has none.
        """
        values = list(tags.select(pl.nth(range(max(len(self.keys), 1)))).iter_rows())
        found = [self._entity(one, False) for one in values]
        if self.monitor.entity and self.monitor.group not in (None, *self.monitor.entity):
            self._find_shared(found, runs, periods, times)
            found = [
                self._entity(key, True) if self._needs_group(one) else one
                for key, one in zip(values, found, strict=True)
            ]
        named = self.monitor.entity
        return [None if named and one.tags.keys().isdisjoint(named) else one for one in found]

    def _find_shared(self, found: list[Entity], runs: Ints, periods: Ints, times: Ints) -> None:
        names = pl.DataFrame(
            {"name": [one.name for one in found], "group": [self._group(one) for one in found]},
            dict.fromkeys(["name", "group"], pl.String),
        )
        several = (pl.col("group").drop_nulls().n_unique().over("name") > 1) & pl.col("group").is_not_null()
        codes = names.select(
            pl.all().rank("dense").fill_null(0), doubt=several & ~pl.col("name").is_in([*self._shared])
        )
        if codes["doubt"].any():
            at = np.flatnonzero(codes["doubt"].to_numpy()[runs])
            name, group = (codes[column].to_numpy()[runs[at]] for column in ("name", "group"))
            for run in np.unique(runs[at][overlapping(name, group, periods[at], times[at])]).tolist():
                self._shared[found[run].name] = self._seen.get(found[run].name)
        self._seen |= names.iter_rows()

    def _needs_group(self, entity: Entity) -> bool:
        return entity.name in self._shared and self._group(entity) not in (None, self._shared[entity.name])

    def _group(self, entity: Entity) -> str | None:
        return entity.tags.get(self.monitor.group or "")

    def _new_entity(self, values: Tags, with_group: bool) -> Entity:
        return self.monitor.entity_of(dict(zip(self.keys, values, strict=False)), with_group)

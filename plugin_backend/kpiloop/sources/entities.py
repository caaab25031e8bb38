"""The names of a live source's entities, which must stay the same from one read to the next."""

from collections.abc import Callable, Iterable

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
        self._cache: dict[tuple[Tags, bool], Entity] = {}
        self._seen: dict[str, Entity] = {}  # as each was last read, if it has a group
        self._shared: dict[str, str | None] = {}  # names in several groups, and the group that had one first
        for entity, _ in self.known.values():
            tags = dict(entity.tags)
            name = monitor.entity_of(tags).name
            if entity.name == monitor.entity_of(tags, with_group=True).name != name:
                self._shared[name] = self._first_group(name)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_cache": {}}

    def split(self, count: int, part_of: Callable[[Entity], int]) -> list["Entities"]:
        parts = [Entities(self.monitor) for _ in range(count)]
        for name, known in self.known.items():
            parts[part_of(known[0])].known[name] = known
        for name, entity in self._seen.items():
            parts[part_of(entity)]._seen[name] = entity
        for part in parts:
            part._shared = dict(self._shared)
        return parts

    def learn(self, part: "Entities") -> None:
        self.known |= part.known
        self._seen |= part._seen
        self._shared |= part._shared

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
        columns = [tags[key].to_list() for key in self.keys] or [[""] * len(tags)]
        values = list(zip(*columns, strict=True))
        found, named = list(map(self._entity, values)), self.monitor.entity
        if named and len(self.keys) > len(named):  # the last key is the group
            self._find_shared(found, columns[-1], runs, periods, times)
        if self._shared:
            pairs = zip(values, found, strict=True)
            found = [self._entity(key, True) if self._needs_group(one) else one for key, one in pairs]
        return [None if named and one.tags.keys().isdisjoint(named) else one for one in found]

    def _find_shared(
        self, found: list[Entity], groups: list[str], runs: Ints, periods: Ints, times: Ints
    ) -> None:
        names = [one.name for one in found]
        latest = dict(zip(names, groups, strict=True))
        several = {name for name, group in zip(names, groups, strict=True) if group != latest[name]}
        if several := several - self._shared.keys():
            chosen = [name in several and bool(group) for name, group in zip(names, groups, strict=True)]
            at = np.flatnonzero(np.array(chosen)[runs])
            owners, series = (pl.Series(one).rank("dense").to_numpy()[runs[at]] for one in (names, groups))
            for run in np.unique(runs[at][overlapping(owners, series, periods[at], times[at])]).tolist():
                before = self._seen.get(names[run])
                self._shared[names[run]] = self._group(before) if before else None
        self._seen.update(zip(names, found, strict=True))

    def _needs_group(self, entity: Entity) -> bool:
        return entity.name in self._shared and self._group(entity) not in (None, self._shared[entity.name])

    def _group(self, entity: Entity) -> str | None:
        return entity.tags.get(self.monitor.group or "")

    def _entity(self, values: Tags, with_group: bool = False) -> Entity:
        if (entity := self._cache.get((values, with_group))) is None:
            if len(self._cache) >= CACHED:
                self._cache.clear()
            tags = dict(zip(self.keys, values, strict=False))
            entity = self._cache[values, with_group] = self.monitor.entity_of(tags, with_group)
        return entity

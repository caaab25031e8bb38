"""Shards that live on Dask workers. Each reads its own entities, and its samples and state stay there.

A shard starts as scattered data, so Dask keeps no recipe for it: it would grow with every cycle, and reading
again may give other samples. Shards that are lost come back from the checkpoint.
"""

import pickle
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from operator import call, itemgetter
from typing import Any
from uuid import uuid4

import numpy as np
from dask.sizeof import sizeof
from distributed import Future

from kpiloop.detectors.contract import State
from kpiloop.domain.arrays import Flags, Floats, Records
from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.domain.grid import Entity, Grid, Source
from kpiloop.loop.detect.cluster import Cluster
from kpiloop.loop.detect.shard import EMPTY, Begin, Scored, Scoring, Shard, score_shard
from kpiloop.loop.detect.shards import Shards, T
from kpiloop.sources.influxdb.parts import Part, Parts
from kpiloop.sources.influxdb.source import InfluxSource
from kpiloop.sources.points import Gridder

SHARD_SERIES = 16_384
MOST_SERIES = 20_000_000
CHART_WAIT = 2.0  # seconds

Read = tuple[Grid, Gridder]
Futures = Sequence[Future[Any]]

# Dask weighs these when it chooses between moving a task and moving its data.
sizeof.register(Shard, lambda shard: sum(array.nbytes for array in (shard.latest, *shard.state.values())))
sizeof.register(Grid, lambda grid: grid.values.nbytes * (1 + (grid.volumes is not None)))


@dataclass(frozen=True)
class Outline(Grid):
    """A grid whose samples are on the workers. Its one column is zero where an entity has any sample."""

    parts: Futures = field(default=(), repr=False)


class RemoteShards(Shards):
    def __init__(self, cluster: Cluster, source: InfluxSource) -> None:
        self.cluster, self.source, self.parts = cluster, source, Parts(source)
        self._held: Futures = ()
        self._known: set[str] = set()
        self._trends: dict[int, dict[int, Records]] = {}  # each shard's last

    @property
    def placement(self) -> str:
        return self.parts.tag

    @property
    def lost(self) -> bool:
        return not self.cluster.holds(self._held)

    def __iter__(self) -> Iterator[Shard]:
        """One at a time, as all may not fit in this process."""
        for held in self._held:
            yield from self.cluster.gather([held])

    def restore(self, shards: Iterable[Shard], placement: str | None) -> None:
        self.parts.tag, held = placement or "", []
        self.cluster.check()
        with self.cluster.client() as client:
            for shard in shards:
                self._known.update(shard.names)
                held.append(client.scatter([shard], hash=False)[0])
        self._held = held

    def reading(self, source: Source) -> Source:
        return self

    def variables(self) -> tuple[str, ...]:
        return self.source.variables()

    def spans(self, start: int, end: int) -> dict[Entity, tuple[int, int]]:
        return self.source.spans(start, end)

    def read(self, start: int, end: int, entity: Entity | None = None) -> Grid:
        if entity:
            return self.source.read(start, end, entity)
        threads = sum(worker.threads for worker in self.cluster.check())
        parts = self.parts.split(start, end, max(2 * threads, len(self._held)), SHARD_SERIES)
        if not self._held:
            self.restore([EMPTY] * len(parts), self.placement)
        tasks = [partial(_read, part, start, end) for part in parts]
        reads = self._map("read", tasks, _repeated(self._held, len(parts)))
        for part, read in zip(parts, reads, strict=True):
            read.add_done_callback(
                partial(self._count, part.series * (end - start) // self.source.monitor.step)
            )
        owns, presents, rated, gridders = zip(*self._results(_outline, reads), strict=True)
        entities, variables = [one for own in owns for one in own], self.source.plan.variables.names
        self.parts.join(gridders, bool(entities))
        if len(entities) * len(variables) > MOST_SERIES:
            raise InvalidInput(
                f"{len(entities):,} entities of {len(variables):,} variables are over a cluster's limit of "
                f"{MOST_SERIES:,} series; split them into monitors with `where`"
            )
        values = np.where(np.concatenate(presents), np.float32(0), np.float32(np.nan))[:, :, None]
        volumes = values if any(rated) else None
        outline = Outline(entities, variables, start, self.source.monitor.step, values, volumes, reads)
        return outline.over(sorted(entities, key=lambda one: one.name))  # as one machine has them

    def _count(self, values: int, _: object) -> None:
        self.source.received += values

    def state_of(self, entity: Entity) -> State | None:
        """For a chart, which would rather do without than wait for busy workers."""
        if entity.name in self._known and (held := self._held) and not self.lost:
            with suppress(Unavailable, TimeoutError, KeyError), self.cluster.client() as client:
                own = held[self.parts.number(entity, len(held))]
                task = client.submit(
                    call, partial(Shard.state_of, name=entity.name), own, pure=False, priority=1
                )
                return dict(task.result(CHART_WAIT))
        return None

    def adopt(self, others: Iterable[Shard], entities: Collection[Entity]) -> None:
        held = list(self._held)
        for number, own in enumerate(self._dealt(entities, len(held))):
            if names := {entity.name for entity in own}:
                rows = [other.only(names) for other in others]
                (held[number],) = self._map(
                    "adopt", [partial(Shard.with_rows, others=rows, names=names)], [held[number]]
                )
        self._held = held

    def score(
        self, grid: Grid, thresholds: Floats, scoring: Scoring, begin: Begin, use: Callable[[Scored], T]
    ) -> list[T]:
        assert isinstance(grid, Outline)
        count, rows = max(len(self._held), len(grid.parts)), {x: row for row, x in enumerate(grid.entities)}
        tasks = []
        for number, own in enumerate(self._dealt(grid.entities, count)):
            new = [entity for entity in own if entity.name not in self._known]
            trained = begin(new) if new and self.source.monitor.nominal else None
            had = {day: _checksum(one) for day, one in self._trends.get(number, {}).items()}
            job = own, grid.start, grid.end, thresholds[[rows[x] for x in own]], scoring, trained, had
            tasks.append(partial(_score, _packed(job)))
        both = self._map("score", tasks, _repeated(self._held, count), _repeated(grid.parts, count))
        self._held, self._known = self._map("shard", [itemgetter(0)] * count, both), {x.name for x in rows}
        results = []
        for number, packed in enumerate(self._results(itemgetter(1), both)):
            if scored := _unpacked(packed):
                old = self._trends.get(number, {})
                self._trends[number] = {day: old[day] if x is None else x for day, x in scored.trends.items()}
                results.append(use(scored._replace(trends=self._trends[number])))
        return results

    def _dealt(self, entities: Iterable[Entity], count: int) -> list[list[Entity]]:
        dealt: list[list[Entity]] = [[] for _ in range(count)]
        for entity in entities:
            dealt[self.parts.number(entity, count)].append(entity)
        return dealt

    def _map(self, name: str, tasks: Sequence[Callable[..., Any]], *arguments: Futures) -> Futures:
        with self.cluster.client() as client:
            if not all(map(self.cluster.holds, arguments)):
                raise CancelledError
            keys = [f"kpiloop_{name}-{uuid4().hex}" for _ in tasks]
            return list(client.map(call, tasks, *arguments, key=keys, pure=False))

    def _results(self, pick: Callable[[Any], Any], futures: Futures) -> list[Any]:
        return self.cluster.gather(self._map("result", [pick] * len(futures), futures))


def _repeated(futures: Futures, count: int) -> Futures:
    """When the shards double, both halves start from the one that they split."""
    return [futures[number % len(futures)] for number in range(count)]


def _read(part: Part, start: int, end: int, _: Shard) -> Read:
    """It takes the shard only so that Dask runs it where that is."""
    return part.read(start, end)


def _outline(read: Read) -> tuple[Sequence[Entity], Flags, bool, Gridder]:
    grid, gridder = read
    return grid.entities, grid.present, grid.volumes is not None, gridder


def _score(job: bytes, shard: Shard, read: Read) -> tuple[Shard, bytes]:
    entities, start, end, thresholds, scoring, trained, had = _unpacked(job)
    if not entities:
        return EMPTY, _packed(None)
    grid = read[0].between(start, end).over(entities)
    shard, scored = score_shard(
        shard, grid, thresholds, scoring, lambda new: trained or scoring.detector.fresh(len(new))
    )
    return shard, _packed(scored._replace(trends=_changed(scored.trends, had)))


def _changed(trends: Mapping[int, Records], had: Mapping[int, int]) -> dict[int, Any]:
    """Trends change once a day, and are most of what a shard returns. None stands for those as they were."""
    return {day: None if had.get(day) == _checksum(one) else one for day, one in trends.items()}


def _checksum(array: Records) -> int:
    return zlib.crc32(array.tobytes())


def _packed(value: object) -> bytes:
    """Most series have the same thresholds, times and flags, which shrink to almost nothing."""
    return zlib.compress(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), 1)


def _unpacked(packed: bytes) -> Any:
    return pickle.loads(zlib.decompress(packed))

"""Where a stream's shards live. These are in this process, and its threads score them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import accumulate
from typing import TypeVar

from polars import thread_pool_size

from kpiloop.detectors.contract import State
from kpiloop.domain.arrays import Floats
from kpiloop.domain.grid import Entity, Grid, Source
from kpiloop.loop.detect import memory
from kpiloop.loop.detect.shard import EMPTY, Begin, Scored, Scoring, Shard, score_shard

SHARD_SERIES = 4096
WORTH_A_THREAD = 50_000  # samples

T = TypeVar("T")


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(), "shard")


def _cores() -> int:
    """Within the container's limit. Asking starts Polars' threads, which a fork would lose."""
    return thread_pool_size()


class Shards:
    def __init__(self) -> None:
        self._shards: list[Shard] = []

    @property
    def placement(self) -> str | None:
        """The tag by which a cluster deals out the entities."""
        return None

    @property
    def lost(self) -> bool:
        return False

    def __iter__(self) -> Iterator[Shard]:
        return iter(self._shards)

    def restore(self, shards: Iterable[Shard], placement: str | None) -> None:
        self._shards = list(shards)

    def reading(self, source: Source) -> Source:
        """The source of the grids that `score` takes."""
        return source

    def state_of(self, entity: Entity) -> State | None:
        """A copy, which another thread may take during a scan."""
        return next((one.state_of(entity.name) for one in self._shards if entity.name in one.rows), None)

    def adopt(self, others: Iterable[Shard], entities: Collection[Entity]) -> None:
        names = {entity.name for entity in entities}
        self._shards = [one.with_rows(others, names) for one in self._shards]

    def score(
        self, grid: Grid, thresholds: Floats, scoring: Scoring, begin: Begin, use: Callable[[Scored], T]
    ) -> list[T]:
        """The grid has a row for each entity that is to be kept, and new ones last.

        `use` is given each result as it comes, and returns what is still needed of it.
        """
        held = sum(len(one.names) for one in self._shards)
        if len(grid.entities) > held:
            memory.require(scoring.detector, len(grid.entities) - held, grid.length)
        firsts = [0, *accumulate(self._sizes(grid.entities, len(grid.variables)))]

        def score(number: int) -> T:
            """Each new shard takes the old one's place at once, so that memory never holds both sets."""
            part = slice(firsts[number], firsts[number + 1])
            own = grid.of(part), thresholds[part], scoring, begin
            self._shards[number], scored = score_shard(self._shards[number], *own)
            return use(scored)

        parallel = grid.values.size > WORTH_A_THREAD and len(self._shards) > 1
        return list((_pool().map if parallel else map)(score, range(len(self._shards))))

    def _sizes(self, entities: Sequence[Entity], variables: int) -> list[int]:
        """Of the shards, once each core has one, the last is full and none is empty."""
        names, most = {entity.name for entity in entities}, max(SHARD_SERIES // variables, 1)
        kept = [(one, size) for one in self._shards if (size := len(names.intersection(one.names)))]
        shards, sizes = [one for one, _ in kept], [size for _, size in kept]
        new = len(entities) - sum(sizes)
        each = min(most, -(-new // _cores()))
        while size := min(each, new):
            if len(sizes) < _cores() or sizes[-1] + size > most:
                shards.append(EMPTY)
                sizes.append(0)
            sizes[-1] += size
            new -= size
        self._shards = shards
        return sizes

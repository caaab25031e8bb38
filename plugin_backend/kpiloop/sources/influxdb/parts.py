"""A source's entities in parts, each of which another process can read by itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from zlib import crc32

from kpiloop.config import InfluxDB
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.source import InfluxSource, Plan, Where
from kpiloop.sources.points import Gridder

MOST_VALUES = 500  # of the tag, in a part's query
# A period with no events is zero only if other entities show the feed to be live, so a part needs many.
FEWEST_WITH_SUMS = 200

_client = cache(InfluxClient)  # so that a process keeps its connections


@dataclass(frozen=True)
class Part:
    kind: type[InfluxSource]
    settings: InfluxDB  # prints no secret
    plan: Plan
    gridder: Gridder
    where: Where

    @property
    def series(self) -> int:
        """Roughly."""
        return sum(map(len, self.where.values())) * len(self.plan.variables.names)

    def read(self, start: int, end: int) -> tuple[Grid, Gridder]:
        source = self.kind(self.gridder.monitor, _client(self.settings))
        source.gridder = self.gridder
        return source.read_where(self.plan, self.where, start, end), self.gridder


def is_divisible(monitor: Monitor) -> bool:
    """Runs come and go, and a query of one's own may make up its tags."""
    return bool(monitor.entity) and not monitor.runs and not isinstance(monitor.flux, str)


class Parts:
    """By a hash of one of the entity's tags, so that an entity stays in its part and each is a fair sample.

    There are a power of two of them. When their number doubles, each splits in two.
    """

    def __init__(self, source: InfluxSource) -> None:
        self.source = source
        self.tag = ""  # the one with the most values, once there are any

    def number(self, entity: Entity, count: int) -> int:
        return _number(entity.tags.get(self.tag, ""), count)

    def split(self, start: int, end: int, wanted: int, most_series: int) -> list[Part]:
        """As many as are `wanted`, or more if they would be too large."""
        source, plan = self.source, self.source.plan
        values = self._values(start, end)
        series = len(values) * len(plan.variables.names)
        least = max(wanted, -(-series // most_series), -(-len(values) // MOST_VALUES))
        count = 1 << (least - 1).bit_length()
        while count > max(len(values) // (FEWEST_WITH_SUMS if plan.variables.has_sums else 1), 1):
            count //= 2
        chosen: list[list[str]] = [[] for _ in range(count)]
        for value in values:
            chosen[_number(value, count)].append(value)
        with source.lock:
            gridders = source.gridder.split(count, lambda entity: self.number(entity, count))
        return [
            Part(type(source), source.client.settings, plan, gridder, {self.tag: own} if values else {})
            for gridder, own in zip(gridders, chosen, strict=True)
        ]

    def join(self, gridders: Sequence[Gridder], gave_samples: bool) -> None:
        with self.source.lock:
            self.source.gridder.join(gridders, gave_samples)

    def _values(self, start: int, end: int) -> list[str]:
        monitor, catalog = self.source.monitor, self.source.catalog
        span = start, end + 2 * monitor.step  # a stamp may lie at the end of its period
        tag, values = catalog.most_varied([self.tag] if self.tag else monitor.entity, span)
        if not values:
            return []
        self.tag = tag
        may_lack_it = len(monitor.entity) > 1 and self.tag not in monitor.where
        return sorted({*values, *[""] * may_lack_it})


def _number(value: str, count: int) -> int:
    return crc32(value.encode()) % count

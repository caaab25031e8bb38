"""Which of a live source's fields are running totals, from the recent history of a few entities."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR, now
from kpiloop.sources.counters import Readings
from kpiloop.sources.influxdb.schema import Catalog
from kpiloop.sources.points import Points

ENTITIES, STEPS = 10, 200

Read = Callable[[Mapping[str, Sequence[str]], int, int], list[Points]]  # by tags, from a start to an end


class Totals:
    """It keeps to what it has once told, and looks again each hour at the fields that showed too little."""

    def __init__(self, monitor: Monitor, catalog: Catalog) -> None:
        self.monitor, self.catalog = monitor, catalog
        self._told: dict[str, bool] = {}
        self._looked, self._unclear = 0, set[str]()

    def among(self, said: Mapping[str, bool | None], read: Read) -> frozenset[str]:
        """`said` is what the config says of each field."""
        unclear, end = {name for name, one in said.items() if one is None} - self._told.keys(), now()
        if unclear and (abs(end - self._looked) > HOUR or unclear - self._unclear):
            start = end - max(STEPS * self.monitor.step, DAY + 2 * HOUR)
            for points in read(self._few(start, end), start, end):
                readings, self._looked, self._unclear = _readings(points), end, unclear
                for field in (one for one in points.fields if one.name in unclear):
                    if (found := readings.are_totals(field)) is not None:
                        self._told[field.name] = bool(found.mean() > 0.5)
        return frozenset(name for name, one in said.items() if one or self._told.get(name))

    def _few(self, start: int, end: int) -> dict[str, list[str]]:
        """Some values of the entity's tag that has most."""
        if not self.monitor.entity:
            return {}
        key, values = self.catalog.most_varied(self.monitor.entity, (start, end))
        return {key: values[:: len(values) // ENTITIES + 1]}


def with_rates(points: Points, totals: Collection[str], origin: int, step: int) -> Points:
    """Periods count from the `origin`."""
    if not (fields := [one for one in points.fields if one.name in totals]):
        return points
    readings, periods = _readings(points), (points.times - origin) // step
    return replace(
        points, fields=points.fields.with_columns(readings.rates(x, periods, step) for x in fields)
    )


def _readings(points: Points) -> Readings:
    return Readings(points.tags.to_struct().rank("dense").to_numpy()[points.runs] - 1, points.times)

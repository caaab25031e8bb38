"""The fields and tags that InfluxDB holds for a monitor, and the names that the monitor knows them by."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import polars as pl

from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, MINUTE, now
from kpiloop.sources.influxdb.client import InfluxClient, in_slices, selection, source_name, stored_name
from kpiloop.sources.influxdb.line_protocol import restored, stored
from kpiloop.sources.variables import MOST_STATES, field_name

FIRST_LOOK = 30 * DAY  # for what can be found only by reading points
SAMPLE_INTERVAL = 5 * MINUTE

Sample = list[
    tuple[str, pl.DataFrame]
]  # tables of tags, _time, _field and _value, each with its values' type


class Location(NamedTuple):
    measurement: str
    kpi: str  # the value of `variable_tag`, if the monitor has one
    key: str


@dataclass
class Schema:
    locations: dict[str, Location] = field(default_factory=dict)
    states: dict[str, list[str] | None] = field(default_factory=dict)  # None for numbers and booleans
    partly_text: set[str] = field(default_factory=set)  # numeric fields that are strings in some shards
    mixed: set[str] = field(default_factory=set)  # those with several types, as a new shard allows
    now_text: set[str] = field(default_factory=set)  # those whose newest points are strings
    tags: dict[str, list[str]] = field(default_factory=dict)  # of each measurement
    empty: list[str] = field(default_factory=list)  # measurements with no field

    @property
    def all_tags(self) -> list[str]:
        return sorted({key for keys in self.tags.values() for key in keys})


class Catalog:
    """Asks InfluxDB. It forgets nothing, so a variable does not vanish when its points stop."""

    def __init__(self, monitor: Monitor, client: InfluxClient) -> None:
        self.monitor, self.client = monitor, client
        self._types: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._values: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._asked: dict[str, int] = {}

    def schema(self) -> Schema:
        monitor, schema = self.monitor, Schema()
        for measurement in self.measurements():
            types, schema.tags[measurement] = self._types[measurement], self.tag_keys(measurement)
            for key, kind in self.field_keys(measurement):
                types[key].add(kind)
            numeric = [key for key, kinds in types.items() if kinds != {"string"}]
            partly_text = [key for key in numeric if "string" in types[key]]
            now_text = [key for key in partly_text if self.is_text(measurement, key)]
            schema.empty += [measurement] * (not types)
            kpis = [""]
            if tag := monitor.variable_tag:
                kpis = self._remembered(measurement, tag, self.tag_values(measurement, tag))
            for kpi, key in ((kpi, key) for kpi in kpis for key in sorted(types)):
                prefixes = [measurement] * (len(self.measurements()) > 1) + [kpi] * bool(kpi)
                name = field_name(prefixes, key, numeric)
                schema.locations[name] = Location(measurement, kpi, key)
                schema.states[name] = None if key in numeric else self._states_of(name, measurement, key)
                if len(types[key]) > 1:
                    schema.mixed.add(name)
                if key in partly_text:
                    schema.partly_text.add(name)
                if key in now_text:
                    schema.now_text.add(name)
        return schema

    def _states_of(self, name: str, measurement: str, key: str) -> list[str]:
        if name not in self.monitor.variables or self.monitor.variable(name).aggregate == "count":
            return []
        full = len(self._values[measurement, key]) > MOST_STATES
        return self._remembered(measurement, key, () if full else self.states(measurement, key))

    def _remembered(self, measurement: str, key: str, found: Iterable[str]) -> list[str]:
        self._values[measurement, key].update(found)
        return sorted(self._values[measurement, key])

    def measurements(self) -> tuple[str, ...]:
        return self.monitor.measurements

    def field_keys(self, measurement: str) -> Iterable[tuple[str, str]]:
        return self.client.field_keys(measurement)

    def tag_keys(self, measurement: str) -> list[str]:
        return self.client.tag_keys(measurement)

    def tag_values(self, measurement: str, key: str, span: tuple[int, int] | None = None) -> Iterable[str]:
        """At least those in the span, or else the recent ones."""
        statement = f"SHOW TAG VALUES FROM {source_name(measurement)} WITH KEY = {stored_name(key)}"
        if self.client.major != 3:
            return map(restored, self._column(statement + selection(self._where)))
        # It has no index, and looks at one day unless it is given a range.
        return map(restored, self._during(statement, *span) if span else self._recent(statement))

    def most_varied(self, keys: Iterable[str], span: tuple[int, int]) -> tuple[str, list[str]]:
        """Of these tags, the one with the most values, and those in order."""
        found = {
            key: sorted({one for name in self.measurements() for one in self.tag_values(name, key, span)})
            for key in keys
        }
        return max(found.items(), key=lambda item: len(item[1]))

    def states(self, measurement: str, key: str) -> Iterable[str]:
        statement = f"SELECT DISTINCT({stored_name(key)}) FROM {source_name(measurement)}"
        return self._recent(statement, f" LIMIT {MOST_STATES + 1}")

    def is_text(self, measurement: str, key: str) -> bool:
        """Whether its newest point is a string."""
        last = "; ".join(
            f"SELECT {stored_name(key)}::{kind} FROM {source_name(measurement)} ORDER BY time DESC LIMIT 1"
            for kind in ("float", "string")
        )
        points = [series["values"][0] for series in self.client.query(last)]
        return bool(points) and isinstance(max(points, key=lambda point: point[0])[1], str)

    def _recent(self, statement: str, ending: str = "") -> list[str]:
        """From the points since it was last asked. At first it looks further back while it finds nothing."""
        end, since = now(), partial(self._during, statement, ending=ending)
        if asked := self._asked.get(statement):
            found = since(min(asked, end) - self.monitor.gap, end)
        else:
            found = since(end - FIRST_LOOK, end) or since(0, end)
        if asked or found:
            self._asked[statement] = end
        return found

    def _during(self, statement: str, start: int, end: int, ending: str = "") -> list[str]:
        return in_slices(
            lambda *span: self._column(statement + selection(self._where, (span[0], span[1])) + ending),
            start,
            end,
        )

    @property
    def _where(self) -> dict[str, list[str]]:
        return {key: [value] for key, value in self.monitor.where.items()}

    def _column(self, statement: str) -> list[str]:
        return [str(row[1]) for series in self.client.query(statement) for row in series.get("values", ())]


class SampleCatalog(Catalog):
    """For the admin's own Flux query, which only a sample of its result can describe."""

    def __init__(self, monitor: Monitor, client: InfluxClient, sample: Callable[[], Sample]) -> None:
        super().__init__(monitor, client)
        self._sample, self._sampled = sample, 0
        self._tables: Sample = []

    def schema(self) -> Schema:
        if not (self._tables and 0 <= now() - self._sampled < SAMPLE_INTERVAL):
            self._tables, self._sampled = self._sample(), now()
        return super().schema()

    def measurements(self) -> tuple[str, ...]:
        return ("",)

    def field_keys(self, measurement: str) -> Iterable[tuple[str, str]]:
        return {
            (restored(key), kind) for kind, table in self._tables for key in table["_field"].unique() if key
        }

    def tag_keys(self, measurement: str) -> list[str]:
        keys = {key for _, table in self._tables for key in table.columns} - {"_time", "_field", "_value"}
        return sorted(map(restored, keys))

    def tag_values(self, measurement: str, key: str, span: tuple[int, int] | None = None) -> Iterable[str]:
        columns = (table[stored(key)] for _, table in self._tables if stored(key) in table)
        return {restored(value) for column in columns for value in column.unique() if value}

    def states(self, measurement: str, key: str) -> Iterable[str]:
        strings = (table.filter(_field=stored(key)) for kind, table in self._tables if kind == "string")
        return {state for table in strings for state in table["_value"].drop_nulls().unique()}

    def is_text(self, measurement: str, key: str) -> bool:
        return bool(self.states(measurement, key))

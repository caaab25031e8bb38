"""Points through Flux: from the monitor's measurements, or from the admin's own query."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import DAY, iso, now
from kpiloop.sources.grid import check_size
from kpiloop.sources.influxdb.client import either
from kpiloop.sources.influxdb.line_protocol import stored, stored_forms, stored_measurement
from kpiloop.sources.influxdb.schema import Catalog, SampleCatalog
from kpiloop.sources.influxdb.source import InfluxSource, Request
from kpiloop.sources.points import Points

NUMERIC = ("double", "long", "unsignedLong", "boolean")
NOT_TAGS = ("", "result", "table", "_start", "_stop", "_time", "_field", "_value")
FINAL_YIELD = re.compile(r"\|>\s*yield\s*\([^()]*\)(?:\s|//.*)*\Z")

Types = dict[str, str]  # of each column, as Flux names them


def string(text: str) -> str:
    """A value in Flux, where ${...} would otherwise be run."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("${", "\\${") + '"'


def _filter(column: str, values: Iterable[str]) -> str:
    """Tests for equality, which the storage engine runs itself; contains() it does not."""
    cell = f"r[{string(column)}]"
    tests = [f"{cell} == {string(one)}" if one else f"not exists {cell}" for one in values]
    return f"\n|> filter(fn: (r) => {either(tests, 'or')})"


class FluxSource(InfluxSource):
    @cached_property
    def catalog(self) -> Catalog:
        if self.monitor.flux is True:
            return Catalog(self.monitor, self.client)
        return SampleCatalog(self.monitor, self.client, self._sample)

    def fetch(self, request: Request, start: int, end: int) -> list[Points]:
        cuts = [start, end]
        if request.mixed:
            # Flux gives only the points of the type that it meets first. Shards begin at midnight.
            cuts[1:1] = range(start - start % DAY + DAY, end, DAY)
        return [points for span in pairwise(cuts) for points in self._fetch(request, *span)]

    def _fetch(self, request: Request, start: int, end: int) -> list[Points]:
        fields, query = [stored(key) for key in request.fields], self._query(request.measurement, start, end)
        query += "".join(_filter(stored(key), stored_forms(values)) for key, values in request.where.items())
        if self.monitor.flux is True:
            query += _filter("_field", fields) + (f"\n|> {request.edge}()" if request.edge else "")
            query += '\n|> drop(columns: ["_start", "_stop", "_measurement"])'
        kinds = ("string",) if request.text else NUMERIC
        parts = [
            table.filter(pl.col("_field").is_in(fields)).with_columns(_value=_converted(kind, request))
            for kind, table in self._long_tables(query)
            if kind in kinds
        ]
        if not any(map(len, parts)):
            return []
        points = pl.concat(parts, how="diagonal")
        # A row is one series at one time, so that a ratio's two counters stay side by side.
        series = [name for name in points.columns if name not in NOT_TAGS]
        repeat = (
            pl.int_range(pl.len()).over(*series, "_time", "_field") if self.monitor.flux is not True else 0
        )
        wide = points.with_columns(table=repeat).pivot(
            "_field", fields, index=[*series, "_time", "table"], values="_value", column_naming="combine"
        )
        none = pl.repeat("", len(wide), eager=True)
        tags = pl.DataFrame(
            {key: wide[stored(key)] if stored(key) in series else none for key in request.tags}
        )
        runs = tags.to_struct().rle_id()
        tags = tags.filter(runs.is_first_distinct())
        check_size(tags.n_unique(), 1, len(fields))
        times = wide["_time"].str.to_datetime("%Y-%m-%dT%H:%M:%S%.fZ", time_unit="ms").dt.epoch("ms")
        return [Points(tags, runs.to_numpy().astype(np.int32), times.to_numpy(), wide[:, -len(fields) :])]

    def _sample(self) -> list[tuple[str, pl.DataFrame]]:
        """A little of what the admin's query gives, looking further back only while there is nothing."""
        end = now()
        for start in (end - DAY, end - 30 * DAY, 0):
            query = self._query("", start, end) + "\n|> tail(n: 100)"
            if tables := list(self._long_tables(query)):
                return tables
        return []

    def _query(self, measurement: str, start: int, end: int) -> str:
        own = self.monitor.flux
        if not isinstance(own, str):
            source = f"from(bucket: {string(self.client.settings.database)})"
            chosen = _filter("_measurement", [stored_measurement(measurement)])
            return f"{source}\n|> range(start: {iso(start)}, stop: {iso(end)}){chosen}"
        if "v.timeRangeStart" not in own or "v.timeRangeStop" not in own:
            raise InvalidInput(
                "flux: the query must have range(start: v.timeRangeStart, stop: v.timeRangeStop)"
            )
        given = {
            "timeRangeStart": iso(start),
            "timeRangeStop": iso(end),
            "windowPeriod": f"{self.monitor.step}ms",
        }
        return re.sub(rf"\bv\.({'|'.join(given)})\b", lambda name: given[name[1]], FINAL_YIELD.sub("", own))

    def _tables(self, query: str) -> Iterator[tuple[pl.DataFrame, Types]]:
        """A reply's tables as text. A new header starts wherever the columns change, or for an error."""
        for section in self.client.flux(query).split(b"\r\n\r\n"):
            if not section.strip():
                continue
            try:
                kinds, _, _, header, body = section.lstrip().split(b"\n", 4)
                names, kinds_named = csv.reader([header.decode(), kinds.decode()])
                types = dict(zip(names, kinds_named, strict=True))
                table = pl.read_csv(body, has_header=False, schema=dict.fromkeys(names, pl.String))
            except (ValueError, pl.exceptions.PolarsError):
                if section.count(b"\n") == 3 and section.startswith(b"#datatype"):
                    continue  # a table with no rows
                raise self.client.transport.failure("sent a Flux reply that cannot be read") from None
            if names[1:] == ["error", "reference"]:
                raise self.client.transport.failure(f"could not run a query: {table['error'][0]}")
            yield table, types

    def _long_tables(self, query: str) -> Iterator[tuple[str, pl.DataFrame]]:
        """Tags, _time, _field and _value as text, with the type of the values, even if the query pivots."""
        for table, types in self._tables(query):
            if "_time" not in table:
                raise InvalidInput("flux: the query must keep the column _time")
            if "_field" in table:
                tags = [name for name, kind in types.items() if kind == "string" and name not in NOT_TAGS]
                yield types.get("_value", ""), table[[*tags, "_time", "_field", "_value"]]
                continue
            watched = {key.partition("=")[0] for key in self.monitor.variables}  # other strings are tags
            strings = [name for name, kind in types.items() if kind == "string" and name not in NOT_TAGS]
            index = [*(name for name in strings if name not in watched), "_time"]
            for name, kind in types.items():
                if (kind in NUMERIC and name != "table") or (name in strings and name in watched):
                    yield kind, table[index].with_columns(_field=pl.lit(name), _value=table[name])


def _converted(kind: str, request: Request) -> pl.Expr:
    value = pl.col("_value")
    if kind == "string":
        return value
    return (value == "true" if kind == "boolean" else value.cast(pl.Float64, strict=False)).cast(
        request.number
    )

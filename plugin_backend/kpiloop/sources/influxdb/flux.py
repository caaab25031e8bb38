"""Rows through Flux: from the monitor's measurement, or from a query of one's own."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import DAY, iso, now
from kpiloop.sources.grid import check_size
from kpiloop.sources.influxdb.line_protocol import restored, stored, stored_measurement
from kpiloop.sources.influxdb.measurement import InfluxSource, Rows, stored_forms

TYPES = {"double": "float", "long": "integer", "unsignedLong": "unsigned"}
NOT_TAGS = ("", "result", "table", "_start", "_stop", "_time", "_field", "_value")
FINAL_YIELD = re.compile(r"\|>\s*yield\s*\([^()]*\)(?:\s|//.*)*\Z")

Types = dict[str, str]  # of each column, as Flux names them


def string(text: str) -> str:
    """A value in Flux, where ${...} would otherwise be run."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("${", "\\${") + '"'


def _filter(column: str, values: Iterable[str]) -> str:
    """Tests for equality, which the storage engine runs itself; contains() it does not."""
    return f"\n|> filter(fn: (r) => {_either([f'r[{string(column)}] == {string(one)}' for one in values])})"


def _either(tests: list[str]) -> str:
    """Nested by halves: Flux refuses an expression that is too deep."""
    half = len(tests) // 2
    return f"({_either(tests[:half])} or {_either(tests[half:])})" if half else tests[0]


class FluxSource(InfluxSource):
    def fetch(self, start: int, end: int, tags: Mapping[str, str]) -> list[Rows]:
        query = self._query(start, end) + "".join(
            _filter(stored(key), stored_forms(one)) for key, one in tags.items()
        )
        if self.monitor.flux is True:
            query += _filter("_field", map(stored, self.fields))
            query += '\n|> drop(columns: ["_start", "_stop", "_measurement"])'
        fields = [stored(name) for name in self.fields]
        parts = [self._long(table, types, fields) for table, types in self._tables(query)]
        if not parts:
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
        tags_of_rows = pl.DataFrame(
            {
                key: wide[stored(key)] if stored(key) in series else pl.repeat("", len(wide), eager=True)
                for key in self.keys or ("none",)
            }
        )
        runs = tags_of_rows.to_struct().rle().struct.unnest()
        check_size(runs["value"].n_unique(), 1, len(fields))
        values = wide[:, -len(fields) :].to_numpy(order="c")
        lengths = runs["len"].cast(pl.Int64).to_numpy()
        return [Rows(runs["value"].struct.unnest(), lengths, wide["_time"].to_numpy(), values)]

    def field_types(self) -> dict[str, str]:
        if self.monitor.flux is True:
            return super().field_types()
        found: dict[str, str] = {}
        for table, types in self._sample():
            columns = dict.fromkeys(table["_field"], "_value") if "_field" in table else _value_columns(types)
            found |= {
                restored(name): TYPES.get(types[one], types[one]) for name, one in columns.items() if name
            }
        return found

    def tag_keys(self) -> tuple[str, ...]:
        if self.monitor.flux is True:
            return super().tag_keys()
        keys = {name for _, types in self._sample() for name in _tag_columns(types) if name != "_measurement"}
        return tuple(sorted(map(restored, keys)))

    def _sample(self) -> list[tuple[pl.DataFrame, Types]]:
        """A little of what a query of one's own gives, looking further back only while there is nothing."""
        end = now()
        for start in (end - DAY, end - 30 * DAY, 0):
            if tables := list(self._tables(self._query(start, end) + "\n|> limit(n: 100)")):
                return tables
        return []

    def _query(self, start: int, end: int) -> str:
        own = self.monitor.flux
        if not isinstance(own, str):
            source = f"from(bucket: {string(self.client.settings.database)})"
            measurement = _filter("_measurement", [stored_measurement(self.monitor.measurement or "")])
            return f"{source}\n|> range(start: {iso(start)}, stop: {iso(end)}){measurement}"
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

    def _long(self, table: pl.DataFrame, types: Types, fields: list[str]) -> pl.DataFrame:
        """A table as tags, _time, _field and _value, whether or not the query has pivoted it."""
        if "_time" not in table:
            raise InvalidInput("flux: the query must keep the column _time")
        tags = _tag_columns(types)
        if "_field" not in table:
            columns = [name for name in _value_columns(types) if name in fields]
            table = table.unpivot(
                columns, index=[*tags, "_time"], variable_name="_field", value_name="_value"
            )
        table = table.filter(pl.col("_field").is_in(fields))
        return table.select(
            *tags,
            "_field",
            pl.col("_time").str.to_datetime("%Y-%m-%dT%H:%M:%S%.fZ", time_unit="ms").dt.epoch("ms"),
            pl.col("_value").cast(pl.Float64, strict=False).cast(pl.Float32),
        )


def _tag_columns(types: Types) -> list[str]:
    return [name for name, kind in types.items() if kind == "string" and name not in NOT_TAGS]


def _value_columns(types: Types) -> dict[str, str]:
    return {name: name for name, kind in types.items() if kind in TYPES and name != "table"}

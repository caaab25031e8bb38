"""Points through InfluxQL. They are fetched raw: grouping by time costs the server several times as much."""

import struct
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import starmap
from operator import ne
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kpiloop.domain.arrays import Floats
from kpiloop.sources.grid import check_size
from kpiloop.sources.influxdb.client import selection, source_name, stored_name
from kpiloop.sources.influxdb.line_protocol import stored
from kpiloop.sources.influxdb.replies import UNREADABLE, Series
from kpiloop.sources.influxdb.source import InfluxSource, Request
from kpiloop.sources.points import Points

EDGES = {None: "", "first": " LIMIT 1", "last": " ORDER BY time DESC LIMIT 1"}  # of each series
BLOCK = 200_000  # values

Tags = dict[str, str]


class InfluxQLSource(InfluxSource):
    def fetch(self, request: Request, start: int, end: int) -> list[Points]:
        statement = (
            f"SELECT {', '.join(map(partial(self._typed, request), request.fields))} "
            f"FROM {source_name(request.measurement)}{selection(request.where, (start, end))} "
            f"GROUP BY {', '.join(map(stored_name, request.tags))}{EDGES[request.edge]}"
        )
        return self.client.stream(statement, partial(self._parse, request))

    def _typed(self, request: Request, key: str) -> str:
        """Asking for floats skips the shards in which a numeric field holds strings."""
        mixed = not request.text and key in request.mixed
        return f"{stored_name(key)}::{'float' if mixed else 'field'}"

    def _parse(self, request: Request, found: Iterator[Series]) -> list[Points]:
        parts: list[Points] = []
        series = rows = 0
        try:
            for tags, tables in _blocks(found, request):
                parts.append(points := _points(request, tags, tables))
                series, rows = series + sum(map(ne, tags, tags[1:])), rows + len(points.times)
                self.received += len(points.times) * len(request.fields)
                check_size(series, rows // max(series, 1), len(request.fields))
        except (ValueError, TypeError, AttributeError):
            raise self.client.transport.failure(UNREADABLE, retry_after=0) from None
        return parts


def _blocks(found: Iterator[Series], request: Request) -> Iterator[tuple[list[Tags], list[NDArray[Any]]]]:
    """The tags and the rows of many series. Rows become arrays at once, as objects take far more memory."""
    tags, tables, size = [], list[NDArray[Any]](), 0
    row = struct.Struct(f"{1 + len(request.fields)}d")
    for series in found:
        if rows := series.get("values"):
            tags.append(series.get("tags", {}))
            tables.append(np.array(rows, object) if request.text else _numbers(rows, row))
            if (size := size + tables[-1].size) > BLOCK:
                yield tags, tables
                tags, tables, size = [], [], 0
    if tables:
        yield tags, tables


def _numbers(rows: Sequence[Sequence[Any]], row: struct.Struct) -> Floats:
    try:
        return np.frombuffer(b"".join(starmap(row.pack, rows))).reshape(len(rows), -1)
    except struct.error:  # some are null, which NumPy takes as NaN, in three times as long
        return np.array(rows, float)


def _points(request: Request, tags: list[Tags], tables: list[NDArray[Any]]) -> Points:
    table = np.concatenate(tables)
    if table.shape[1:] != (1 + len(request.fields),):
        raise ValueError
    if request.text:
        fields = [pl.Series(one, dtype=pl.String, strict=False) for one in table.T[1:].tolist()]
    else:
        with np.errstate(over="ignore"):
            fields = list(map(pl.Series, table.T[1:].astype(float if request.exact else np.float32, "C")))
    keys = list(map(stored, request.tags))
    return Points(
        pl.DataFrame({key: [one.get(key) for one in tags] for key in keys}, dict.fromkeys(keys, pl.String)),
        np.repeat(np.arange(len(tables), dtype=np.int32), list(map(len, tables))),
        table[:, 0].astype(np.int64),
        pl.DataFrame({str(index): one for index, one in enumerate(fields)}),
    )

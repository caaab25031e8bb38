"""Points through InfluxQL. They are fetched raw: grouping by time costs the server several times as much."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np
import polars as pl

from kpiloop.sources.grid import check_size
from kpiloop.sources.influxdb.client import selection, source_name, stored_name
from kpiloop.sources.influxdb.line_protocol import stored
from kpiloop.sources.influxdb.source import InfluxSource, Request
from kpiloop.sources.points import Points

EDGES = {None: "", "first": " LIMIT 1", "last": " ORDER BY time DESC LIMIT 1"}  # of each series


class InfluxQLSource(InfluxSource):
    def fetch(self, request: Request, start: int, end: int) -> list[Points]:
        statement = (
            f"SELECT {', '.join(map(partial(self._typed, request), request.fields))} "
            f"FROM {source_name(request.measurement)}{selection(request.where, (start, end))} "
            f"GROUP BY {', '.join(map(stored_name, request.tags))}{EDGES[request.edge]}"
        )
        return self.client.stream(statement, partial(self._parse_all, request))

    def _typed(self, request: Request, key: str) -> str:
        """Asking for floats skips the shards in which a numeric field holds strings."""
        mixed = not request.text and key in request.mixed
        return f"{stored_name(key)}::{'float' if mixed else 'field'}"

    def _parse_all(self, request: Request, blocks: Iterator[bytes]) -> list[Points]:
        """Each block is parsed while the next is downloaded."""
        parts: list[Future[Points]] = []
        series = rows = 0
        with ThreadPoolExecutor(1) as parser:
            for block in blocks:
                if parts:
                    done = parts[-1].result()
                    series, rows = series + done.tags.n_unique() - 1, rows + len(done.times)
                    self.received += len(done.times) * len(request.fields)
                    check_size(series, rows // max(series, 1), len(request.fields))
                parts.append(parser.submit(self._parse, request, block))
        return [points for part in parts if len((points := part.result()).times)]

    def _parse(self, request: Request, block: bytes) -> Points:
        """All in Polars, so no Python object is made for a value and other threads run meanwhile."""
        tags = pl.Struct({stored(key): pl.String for key in request.tags})
        series = pl.Struct(
            {"tags": tags, "values": pl.List(pl.List(pl.String if request.text else pl.Float64))}
        )
        document = pl.Struct({"results": pl.List(pl.Struct({"series": pl.List(series)}))})
        width = 1 + len(request.fields)
        try:
            runs = (
                pl.LazyFrame({"block": [block]})
                .select(pl.col("block").cast(pl.String).str.split("\n").explode().str.json_decode(document))
                .select(
                    pl.col("block").struct["results"].explode().struct["series"].explode().struct.unnest()
                )
                .filter(pl.col("values").list.len() > 0)
                .collect(engine="in-memory")
            )
            lengths, cells = runs["values"].list.len().to_numpy(), runs["values"].explode().explode()
            if len(runs) and len(cells) != width * lengths.sum():
                raise ValueError
            times, *fields = (cells.gather_every(width, index).alias(str(index)) for index in range(width))
            return Points(
                runs["tags"].struct.unnest(),
                np.repeat(np.arange(len(runs), dtype=np.int32), lengths),
                times.cast(pl.Int64).to_numpy(),
                pl.DataFrame([one if request.text else one.cast(request.number) for one in fields]),
            )
        except (pl.exceptions.PolarsError, ValueError):
            raise self.client.transport.failure("sent a reply that cannot be read", retry_after=0) from None

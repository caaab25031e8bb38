"""Rows through InfluxQL. They are fetched raw: grouping by time costs the server several times as much."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import polars as pl

from kpiloop.sources.grid import check_size
from kpiloop.sources.influxdb.client import identifier, string
from kpiloop.sources.influxdb.line_protocol import stored, stored_measurement
from kpiloop.sources.influxdb.measurement import InfluxSource, Rows, stored_forms


class InfluxQLSource(InfluxSource):
    def fetch(self, start: int, end: int, tags: Mapping[str, str]) -> list[Rows]:
        conditions = [f"time >= {start * 1_000_000}", f"time < {end * 1_000_000}"]
        for key, value in tags.items():
            either = " OR ".join(
                f"{identifier(stored(key))}::tag = {string(one)}" for one in stored_forms(value)
            )
            conditions.append(f"({either})")
        statement = (
            f"SELECT {', '.join(f'{identifier(stored(name))}::field' for name in self.fields)} "
            f"FROM {identifier(stored_measurement(self.monitor.measurement or ''))} "
            f"WHERE {' AND '.join(conditions)}"
        )
        if self.keys:
            statement += f" GROUP BY {', '.join(identifier(stored(key)) for key in self.keys)}"
        return self.client.stream(statement, self._parse_all)

    def _parse_all(self, blocks: Iterator[bytes]) -> list[Rows]:
        """Each block is parsed while the next is downloaded."""
        parts: list[Future[Rows]] = []
        series = rows = 0
        with ThreadPoolExecutor(1) as parser:
            for block in blocks:
                if parts:
                    done = parts[-1].result()
                    series, rows = series + done.tags.n_unique() - 1, rows + len(done.times)
                    check_size(series, rows // max(series, 1), len(self.fields))
                parts.append(parser.submit(self._parse, block))
        return [part.result() for part in parts]

    def _parse(self, block: bytes) -> Rows:
        """All in Polars, so no Python object is made for a value and other threads run meanwhile."""
        tags = pl.Struct({stored(key): pl.String for key in self.keys or ("none",)})
        series = pl.Struct({"tags": tags, "values": pl.List(pl.List(pl.Float64))})
        document = pl.Struct({"results": pl.List(pl.Struct({"series": pl.List(series)}))})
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
            lengths = runs["values"].list.len().to_numpy().astype(np.int64)
            table = runs["values"].explode().explode().to_numpy() if len(runs) else np.empty(0)
            table = table.reshape(lengths.sum(), 1 + len(self.fields))
        except (pl.exceptions.PolarsError, ValueError):
            raise self.client.transport.failure("sent a reply that cannot be read", retry_after=0) from None
        with np.errstate(over="ignore"):
            values = table[:, 1:].astype(np.float32)
        return Rows(runs["tags"].struct.unnest(), lengths, table[:, 0].astype(np.int64), values)

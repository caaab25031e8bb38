"""Arrays as bytes: a line of JSON, then little-endian numbers. Plain data, never pickles."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np
import orjson

from kpiloop.domain.arrays import Floats, Ints
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.traces import Series, Traces


def pack_traces(traces: Traces) -> bytes:
    return _packed(traces.series, traces.offsets.tolist(), traces.columns, traces.times, traces.rows)


def pack_each(traces: Traces, indexes: Sequence[int], most_rows: int) -> Iterator[bytes]:
    """What `pack_traces` gives for the first rows of each of these."""
    columns, edges = orjson.Fragment(orjson.dumps(traces.columns)), traces.offsets.item
    for index in indexes:
        first = edges(index)
        last = min(edges(index + 1), first + most_rows)
        own = traces.times[first:last], traces.rows[first:last]
        yield _packed([traces.series[index]], [0, last - first], columns, *own)


def _packed(
    series: Sequence[Series], offsets: list[int], columns: object, times: Ints, rows: Floats
) -> bytes:
    header = orjson.dumps([list(map(tuple, series)), offsets, columns])
    return b"".join([header, b"\n", np.asarray(times, "<i8").tobytes(), np.asarray(rows, "<f4").tobytes()])


def unpack_traces(blob: bytes) -> Traces:
    body = blob.index(b"\n") + 1
    series, offsets, columns = orjson.loads(blob[:body])
    count = offsets[-1]
    times = np.frombuffer(blob, "<i8", count, body).copy()
    rows = np.frombuffer(blob, "<f4", offset=body + 8 * count).reshape(count, len(columns)).copy()
    return Traces([Series(*one) for one in series], np.array(offsets), times, tuple(columns), rows)


def pack_grids(grids: Sequence[Grid]) -> bytes:
    """Each holds one entity."""
    header = [[grid.entities[0].name, grid.variables, grid.start, grid.step, grid.length] for grid in grids]
    return zlib.compress(
        b"".join([orjson.dumps(header), b"\n", *(x.values.astype("<f4").tobytes() for x in grids)]), 1
    )


def unpack_grids(blob: bytes) -> list[Grid]:
    header, _, body = zlib.decompress(blob).partition(b"\n")
    numbers, grids = np.frombuffer(body, "<f4").copy(), []
    for name, variables, start, step, length in orjson.loads(header):
        values, numbers = np.split(numbers, [length * len(variables)])
        grids.append(
            Grid([Entity(name)], tuple(variables), start, step, values.reshape(1, length, len(variables)))
        )
    return grids

"""A chunked reply to InfluxQL: documents in MessagePack or JSON, of which any may be an error."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import msgpack
import orjson

from kpiloop.sources.influxdb.transport import CUT_OFF, MESSAGEPACK, NOT_INFLUXDB, WEB_PAGE, Reply, Transport

UNREADABLE = "sent an incomplete reply, or one that cannot be read; check its log and the network"
# InfluxDB 3 sends no line breaks. A string cannot hold this, as its quotation marks are escaped.
NEXT_DOCUMENT = re.compile(rb'\{(?<=[}\n]\{)"(?:results|error)":')

Series = dict[str, Any]


def series(transport: Transport, reply: Reply, may_be_empty: Callable[[], bool]) -> Iterator[Series]:
    packed, results = MESSAGEPACK in reply.headers.get("Content-Type", ""), None
    try:
        for document in (_unpacked if packed else _parsed)(transport, reply):
            results = document.get("results", ())
            for part in (document, *results):
                if part.get("error"):
                    raise transport.failure(f"could not run a query: {part['error']}")
            if "results" not in document:
                raise transport.failure(NOT_INFLUXDB)
            for result in results:
                yield from result.get("series", ())
    except (ValueError, AttributeError, TypeError, msgpack.UnpackException):
        raise transport.failure(UNREADABLE, retry_after=0) from None
    if (results is None and not may_be_empty()) or any(result.get("partial") for result in results or ()):
        raise transport.failure(CUT_OFF, retry_after=0)


def _unpacked(transport: Transport, reply: Reply) -> Iterator[Any]:
    unpacker = msgpack.Unpacker(use_list=False, unicode_errors="replace", max_buffer_size=0)
    fed = used = 0
    for piece in transport.body(reply):
        unpacker.feed(piece)
        fed += len(piece)
        for document in unpacker:
            used = unpacker.tell()
            yield document
    if used < fed:
        raise ValueError


def _parsed(transport: Transport, reply: Reply) -> Iterator[Any]:
    pending = bytearray()
    for piece in transport.body(reply):
        searched, first = max(len(pending) - len(NEXT_DOCUMENT.pattern), 1), 0
        pending += piece
        if not pending.startswith(b"{"):
            raise transport.failure(WEB_PAGE)
        for start in [found.start() for found in NEXT_DOCUMENT.finditer(pending, searched)]:
            yield orjson.loads(pending[first:start])
            first = start
        del pending[:first]
    if pending:
        yield orjson.loads(pending)

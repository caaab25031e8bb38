"""Queries and writes on InfluxDB 1, 2 and 3. influxdb-client does all but InfluxQL, which it lacks."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import Any, TypeVar
from urllib.parse import urlencode

import orjson
from influxdb_client.client.write_api import SYNCHRONOUS

from kpiloop.config import InfluxDB
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import MINUTE
from kpiloop.sources.influxdb import replies
from kpiloop.sources.influxdb.line_protocol import restored, stored, stored_forms, stored_measurement
from kpiloop.sources.influxdb.transport import (
    CUT_OFF,
    FORM,
    JSON,
    MESSAGEPACK,
    NOT_INFLUXDB,
    WEB_PAGE,
    Failure,
    Reply,
    Transport,
    retried,
)

BATCH = 2 << 20  # characters written at once, well under the servers' body limits
MOST_FLUX_BYTES = 2 << 30

T = TypeVar("T")


def identifier(name: str) -> str:
    """A name in InfluxQL."""
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def string(text: str) -> str:
    """A value in InfluxQL."""
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"


def stored_name(key: str) -> str:
    """A tag or field in InfluxQL."""
    return identifier(stored(key))


def source_name(measurement: str) -> str:
    return identifier(stored_measurement(measurement))


def either(tests: list[str], operator: str) -> str:
    """Nested by halves, since servers refuse an expression that is too deep."""
    half = len(tests) // 2
    return (
        f"({either(tests[:half], operator)} {operator} {either(tests[half:], operator)})"
        if half
        else tests[0]
    )


def selection(tags: Mapping[str, Iterable[str]], span: tuple[int, int] | None = None) -> str:
    """A WHERE clause, if one is needed: each tag has one of its values, and the time is in the span."""
    conditions = [f"time >= {span[0] * 1_000_000}", f"time < {span[1] * 1_000_000}"] if span else []
    for key, values in tags.items():
        tests = [f"{stored_name(key)}::tag = {string(one)}" for one in stored_forms(values)]
        conditions.append(either(tests, "OR"))
    return f" WHERE {' AND '.join(conditions)}" if conditions else ""


def in_slices(ask: Callable[[int, int], list[T]], start: int, end: int) -> list[T]:
    """InfluxDB 3 Core refuses a query over too many files, each of ten minutes. Such a range is halved."""
    try:
        return ask(start, end)
    except Failure as error:
        if "file limit" not in str(error) or end - start <= 10 * MINUTE:
            raise
    middle = (start + end) // 2
    return in_slices(ask, start, middle) + in_slices(ask, middle, end)


class InfluxClient:
    """Safe to share between threads. Whatever goes wrong with the server is raised as Unavailable."""

    def __init__(self, settings: InfluxDB) -> None:
        self.settings = settings
        self.transport = Transport(settings)

    def version(self) -> str:
        """As the server gives it, such as 1.8.10, 2.7.1 or 3.10.1."""

        def attempt() -> str:
            try:
                with self.transport.request("/ping", {}) as reply:
                    version = reply.headers.get("X-Influxdb-Version")
            except Failure as failure:
                if failure.status != 403:
                    raise
                return "3.x"  # only InfluxDB 3 Enterprise wants a permission of its own for this
            if version is None:
                raise self.transport.failure(NOT_INFLUXDB)
            return version.removeprefix("v")

        return retried(attempt)

    @cached_property
    def _version(self) -> str:
        return self.version()

    @cached_property
    def major(self) -> int:
        """1, 2 or 3. InfluxDB Cloud, which gives no number, counts as 2."""
        return int(self._version[0]) if self._version[:2] in ("1.", "3.") else 2

    def query(self, statement: str, database: str | None = None) -> list[replies.Series]:
        """The series of a small reply, each with `columns`, `values` and any `tags`. Times are in ms."""
        ask = partial(self.transport.request, kind=FORM)
        return retried(lambda: list(self._series(ask, statement, database)))

    def stream(self, statement: str, parse: Callable[[Iterator[replies.Series]], T]) -> T:
        """What `parse` makes of a large reply, whose series it gets as they arrive, a long one in pieces."""
        # MessagePack takes the server a third less work than JSON. CSV would hide errors.
        accept = MESSAGEPACK if self._version[:2] in ("1.", "2.") else JSON
        ask = partial(self.transport.download, accept=accept)
        return retried(lambda: parse(self._series(ask, statement)))

    def _series(
        self, ask: Callable[..., AbstractContextManager[Reply]], statement: str, database: str | None = None
    ) -> Iterator[replies.Series]:
        parameters = {**self._target(database), "epoch": "ms", "chunked": "true"}
        with ask("/query", parameters, urlencode({"q": statement}).encode()) as reply:
            # Only InfluxDB 3 sends nothing at all when it finds nothing.
            yield from replies.series(self.transport, reply, may_be_empty=lambda: self.major == 3)

    def field_keys(self, measurement: str) -> list[tuple[str, str]]:
        """Each field and its type: float, integer, unsigned, string or boolean. A field may have several."""
        return [(restored(name), kind) for name, kind in self._keys("FIELD", measurement)]

    def tag_keys(self, measurement: str) -> list[str]:
        return sorted({restored(row[0]) for row in self._keys("TAG", measurement)})

    def _keys(self, kind: str, measurement: str) -> list[list[str]]:
        found = self.query(f"SHOW {kind} KEYS FROM {source_name(measurement)}")
        return [row for series in found for row in series.get("values", ())]

    def flux(self, query: str) -> bytes:
        """The annotated CSV that a Flux query gives."""

        def attempt() -> bytes:
            with self.transport.api() as api:
                reply = api.query_api().query_raw(query, org=self._org(api))
                if reply.status >= 300 or "csv" not in reply.headers.get("Content-Type", ""):
                    raise self.transport.failure(WEB_PAGE)
                body = bytearray()
                for piece in self.transport.body(reply):
                    body += piece
                    if len(body) > MOST_FLUX_BYTES:
                        raise InvalidInput(
                            "a Flux reply is over the limit of 2 GiB; use InfluxQL, or `where`"
                        )
                if body and not body.endswith(b"\n"):
                    raise self.transport.failure(CUT_OFF, retry_after=0)
                return bytes(body)

        return retried(attempt)

    def write(self, lines: Iterable[str], database: str | None = None) -> None:
        """Points with times in ms, as `line_protocol` writes them."""
        batch, size = [], 0
        for line in filter(None, lines):
            batch.append(line)
            size += len(line)
            if size > BATCH:
                self._post("\n".join(batch), database)
                batch, size = [], 0
        if batch:
            self._post("\n".join(batch), database)

    def _post(self, text: str, database: str | None) -> None:
        def attempt() -> None:
            if self._has_v2_write:
                try:
                    with self.transport.api() as api:
                        bucket, org = database or self.settings.database, self.settings.org or "-"
                        api.write_api(SYNCHRONOUS).write(bucket, org, text, "ms")
                        return
                except Failure as failure:
                    if failure.status not in (401, 404):
                        raise
            self._post_v1(text, database)
            self._has_v2_write = False

        retried(attempt)

    @cached_property
    def _has_v2_write(self) -> bool:
        """From 1.8. But on 2.x only /write knows a 1.x user or a DBRP name, and needs no organization."""
        return not re.match(r"1\.[0-7]\.", self._version)

    def _post_v1(self, text: str, database: str | None) -> None:
        with self.transport.request("/write", {**self._target(database), "precision": "ms"}, text.encode()):
            pass

    def ensure_database(self, name: str, retention: int | None = None) -> None:
        """Create it, unless it exists: then the right to write to it is all that is needed.

        InfluxDB 3 cannot delete points, so there a new database keeps them for `retention`.
        """
        if self._exists(name):
            return
        try:
            if self.major == 1:
                self.query(f"CREATE DATABASE {identifier(self._target(name)['db'])}", name)
            elif self.major == 3:
                body = orjson.dumps({"db": name, "retention_period": retention and f"{retention}ms"})
                with self.transport.request("/api/v3/configure/database", {}, body, "application/json"):
                    pass
            else:
                with self.transport.api() as api:
                    api.buckets_api().create_bucket(bucket_name=name, org=self._org(api))
        except Failure as failure:
            if failure.status != 409 and "already exists" not in str(failure):
                raise Failure(
                    f"the database {name} does not exist and could not be created: {failure}"
                ) from None

    def may_write(self, name: str) -> bool:
        """Asked with a write of nothing, which InfluxDB 2 and 3 may refuse only for being empty."""
        try:
            retried(lambda: self._post_v1("", name))
        except Failure as failure:
            if failure.status not in (400, 401, 403, 404):
                raise
            return failure.status == 400
        return True

    def _exists(self, name: str) -> bool:
        """Asked with an empty write, since listing takes other rights. InfluxDB 3 refuses that."""
        try:
            if self.major == 3:
                self.query("SHOW FIELD KEYS FROM none", name)
            else:
                retried(lambda: self._post_v1("", name))
        except Failure as failure:
            if failure.status != 404:
                raise
            return False
        return True

    def _org(self, api: Any) -> str:
        """The organization that is named, else the one that owns the monitors' bucket."""
        if self.settings.org or self.major == 1:
            return self.settings.org or "-"
        bucket = api.buckets_api().find_bucket_by_name(self.settings.database)
        owners = (
            [bucket.org_id] if bucket else [one.id for one in api.organizations_api().find_organizations()]
        )
        if len(owners) != 1:
            raise self.transport.failure(
                "has several organizations, or none that the token sees; set influxdb.org"
            )
        return str(owners[0])

    def _target(self, database: str | None) -> dict[str, str]:
        """A name such as telegraf/autogen is a database and its retention policy, but on 3 one name."""
        whole = database or self.settings.database
        name, _, policy = whole.partition("/")
        return {"db": name, "rp": policy} if policy and self.major != 3 else {"db": whole}

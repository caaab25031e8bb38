"""Requests to InfluxDB. Every timeout, retry and error message is here."""

import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from io import BufferedReader
from socket import socket
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

import msgpack
import orjson
import tenacity
import urllib3
from influxdb_client import InfluxDBClient
from influxdb_client.client.exceptions import InfluxDBError
from urllib3 import exceptions

from kpiloop.config import InfluxDB
from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.domain.time import SECOND, format_duration

RETRY_WAITS = (0.2, 1.0)  # seconds before each retry
LONGEST_WAIT = 5.0  # whatever Retry-After asks
MOST_TIMEOUTS = 20  # a whole reply may take this many times influxdb.timeout
READ_SIZE = 1 << 17
JSON, MESSAGEPACK, FORM = "application/json", "application/x-msgpack", "application/x-www-form-urlencoded"
WEB_PAGE = "answered with a web page or a redirect, such as a proxy's login page; check influxdb.url"
NOT_INFLUXDB = "does not answer like an InfluxDB server; check influxdb.url"
CUT_OFF = "sent an incomplete reply; check its log and the network"
HINTS = {
    401: "check influxdb.token, or username and password",
    403: "check the permissions of the user or token",
    404: "check influxdb.url and the database name",
    429: "too many requests",
}

T = TypeVar("T")
Reply = urllib3.BaseHTTPResponse | HTTPResponse


class Failure(Unavailable):
    def __init__(self, message: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after  # seconds; None if a retry would not help


class _Buffered(HTTPResponse):
    """Each read from the socket gives up the GIL, so they are few."""

    def __init__(self, sock: socket, method: str) -> None:
        super().__init__(sock, method=method)
        self.fp = BufferedReader(self.fp.detach(), READ_SIZE)


def _wait(state: tenacity.RetryCallState) -> float:
    asked = getattr(state.outcome and state.outcome.exception(), "retry_after", 0)
    return min(max(RETRY_WAITS[state.attempt_number > 1], asked), LONGEST_WAIT)


# Not urllib3's Retry, which cannot repeat a request whose reply breaks off while it is being read.
@tenacity.retry(
    retry=tenacity.retry_if_exception(lambda error: getattr(error, "retry_after", None) is not None),
    stop=tenacity.stop_after_attempt(1 + len(RETRY_WAITS)),
    wait=_wait,
    reraise=True,
)
def retried(attempt: Callable[[], T]) -> T:
    """Reads and writes are both safe to repeat: a point written twice is stored once."""
    return attempt()


class Transport:
    """Redirects are not followed, so credentials go to one address only."""

    def __init__(self, settings: InfluxDB) -> None:
        self.settings = settings
        token, password = (
            one.get_secret_value() if one else "" for one in (settings.token, settings.password)
        )
        token, self._headers = token.strip(), {}
        if not (token.isascii() and token.isprintable()):
            raise InvalidInput("influxdb.token contains characters that a token cannot have; copy it again")
        if token:
            self._headers["authorization"] = f"Token {token}"
        elif settings.username:
            login = f"{settings.username}:{password}".encode().decode("latin-1")  # so that UTF-8 is sent
            self._headers = urllib3.make_headers(basic_auth=login)
        self._secrets = [*(one.partition(" ")[2] for one in self._headers.values()), password]
        secure = urlsplit(settings.url).scheme == "https"
        try:
            self._tls = tls = ssl.create_default_context(cafile=settings.ca_file) if secure else None
        except OSError:
            raise InvalidInput("influxdb.ca_file is not a readable PEM certificate; check the file") from None
        self._api = InfluxDBClient(settings.url, timeout=settings.timeout, ssl_context=tls, retries=False)
        self._api.api_client.default_headers |= self._headers

    def failure(self, problem: str, status: int | None = None, retry_after: float | None = None) -> Failure:
        for secret in filter(None, self._secrets):  # a proxy may echo the request
            problem = problem.replace(secret, "***")
        problem = "".join(one if one.isprintable() else " " for one in problem[:600])
        return Failure(f"InfluxDB at {self.settings.url} {problem}", status, retry_after)

    @contextmanager
    def request(
        self, path: str, parameters: Mapping[str, str], body: bytes | None = None, kind: str = "text/plain"
    ) -> Iterator[Reply]:
        """A successful reply from an endpoint that influxdb-client has no call for."""
        with self.api() as api:
            reply = api.api_client.rest_client.pool_manager.request(
                "GET" if body is None else "POST",
                f"{self.settings.url}{path}?{urlencode(parameters)}",
                body=body,
                headers={"Accept": JSON, "Content-Type": kind, **self._headers},
                timeout=self.settings.timeout / SECOND,
                preload_content=False,
            )
            with reply:
                yield self._successful(reply)

    @contextmanager
    def download(self, path: str, parameters: Mapping[str, str], form: bytes, accept: str) -> Iterator[Reply]:
        """A long reply. Not through urllib3-future, which spends as long on its 2 KB chunks as we do."""
        url = urllib3.util.parse_url(f"{self.settings.url}{path}?{urlencode(parameters)}")
        connect = partial(HTTPSConnection, context=self._tls) if self._tls else HTTPConnection
        with self.api(), closing(connect(url.netloc or "", timeout=self.settings.timeout / SECOND)) as own:
            own.response_class = _Buffered
            own.request(
                "POST", url.request_uri, form, {"Accept": accept, "Content-Type": FORM, **self._headers}
            )
            with own.getresponse() as reply:
                yield self._successful(reply)

    def _successful(self, reply: Reply) -> Reply:
        if reply.status >= 300:
            raise self._refusal(reply.status, reply.read(4096), reply.headers.get("Retry-After"))
        if "html" in reply.headers.get("Content-Type", ""):
            raise self.failure(WEB_PAGE)
        return reply

    def body(self, reply: Reply) -> Iterator[bytes]:
        """A reply's body as it arrives."""
        deadline = time.monotonic() + MOST_TIMEOUTS * self.settings.timeout / SECOND
        while piece := reply.read(READ_SIZE):
            if time.monotonic() > deadline:
                raise self.failure(f"took over {MOST_TIMEOUTS} times influxdb.timeout to reply; raise it")
            yield piece
        if isinstance(reply, HTTPResponse) and reply.length:  # it does not check Content-Length itself
            raise self.failure(CUT_OFF, retry_after=0)

    @contextmanager
    def api(self) -> Iterator[InfluxDBClient]:
        """influxdb-client, with its errors and those of its pool turned into a `Failure`."""
        try:
            yield self._api
        except (InfluxDBError, exceptions.HTTPError, HTTPException, OSError) as error:
            if isinstance(error, InfluxDBError) and getattr(error, "status", None):
                raise self._refusal(error.status, error.body or b"", error.retry_after) from None
            raise self._unreachable(error) from None

    def _unreachable(self, error: Exception) -> Failure:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return self.failure(
                f"has an untrusted certificate; for a private CA set influxdb.ca_file: {error}"
            )
        if isinstance(error, exceptions.ProtocolError | HTTPException | ConnectionResetError):
            return self.failure(CUT_OFF, retry_after=0)
        if type(error) in (exceptions.ReadTimeoutError, exceptions.ConnectTimeoutError, TimeoutError):
            waited = format_duration(self.settings.timeout)
            return self.failure(f"did not answer within {waited}; check its load, or raise influxdb.timeout")
        return self.failure(f"could not be reached: {str(error).rpartition('] ')[2]}", retry_after=0)

    def _refusal(self, status: int, body: bytes | str, retry_after: str | None) -> Failure:
        if status < 400:
            return self.failure(WEB_PAGE, status)
        reason: Any = (body.decode(errors="replace") if isinstance(body, bytes) else body).strip()
        try:
            packed = body[:1] == b"\x81"  # InfluxDB 1 refuses in the format that was asked for
            document = msgpack.unpackb(body) if packed else orjson.loads(body)
            reason = document.get("error") or document.get("message") or reason
        except (ValueError, AttributeError):
            reason = "a web page" if reason.startswith("<") else reason
        problem = f"answered {status}" + (f" ({HINTS[status]})" if status in HINTS else "")
        if "columns per table limit" in str(reason):
            problem += " (too many fields: leave some out, or use variable_tag to name each KPI in a tag)"
        wait = float(retry_after) if retry_after and retry_after.isdecimal() else 0
        return self.failure(
            f"{problem}: {reason}" if reason else problem,
            status,
            wait if status == 429 or status >= 500 else None,
        )

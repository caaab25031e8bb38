"""Requests to InfluxDB. Every timeout, retry and way of failing is here."""

import base64
import http.client
import io
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import orjson

from kpiloop.config import InfluxDB
from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.domain.time import SECOND, format_duration

if TYPE_CHECKING:
    from influxdb_client import InfluxDBClient

PAUSES = (0.2, 1.0)  # seconds before each retry
LONGEST_PAUSE = 5.0  # whatever Retry-After asks
PATIENCE = 20  # timeouts that a reply which keeps coming may take in all
BUFFER = 1 << 20
NOT_INFLUXDB = "answered with a web page or a redirect, such as a proxy's login; check influxdb.url"
CUT_OFF = "cut its reply short"
HINTS = {
    401: "check influxdb.token, or username and password",
    403: "check the rights of its user or token",
    404: "check influxdb.url and the database's name",
    429: "it is limiting requests",
}

T = TypeVar("T")


class Failure(Unavailable):
    def __init__(self, message: str, status: int | None = None, pause: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.pause = pause  # the least wait before a retry; None if one would not help


class _Reply(http.client.HTTPResponse):
    def begin(self) -> None:
        # Each read of the socket gives up the GIL and may wait long to have it back, so read much at once.
        self.fp = io.BufferedReader(self.fp.detach(), BUFFER)
        super().begin()


class Transport:
    """A connection for each request, so that threads share nothing.

    It uses http.client because a reply is one HTTP chunk for each series, and the HTTP libraries take
    longer over those chunks than the parser does over the numbers.
    """

    def __init__(self, settings: InfluxDB) -> None:
        self.settings = settings
        self._url = urlsplit(settings.url)
        self._seconds = settings.timeout / SECOND
        self._token, password = (
            one.get_secret_value() if one else "" for one in (settings.token, settings.password)
        )
        self._token = self._token.strip()
        self._login = f"{settings.username}:{password}" if settings.username else ""
        self._basic = base64.b64encode(self._login.encode()).decode()
        self._secrets = [one for one in (self._basic, self._token, password) if one]
        if not (self._token.isascii() and self._token.isprintable()):
            raise InvalidInput("influxdb.token holds characters that no token has; copy it again")

    def failure(self, problem: str, status: int | None = None, pause: float | None = None) -> Failure:
        for secret in self._secrets:  # a proxy may echo the request
            problem = problem.replace(secret, "***")
        problem = "".join(one if one.isprintable() else " " for one in problem[:600])
        return Failure(f"InfluxDB at {self.settings.url} {problem}", status, pause)

    def retried(self, attempt: Callable[[], T]) -> T:
        """Reads and writes are both safe to repeat: a point written twice is stored once."""
        pauses = iter(PAUSES)
        while True:
            try:
                return attempt()
            except Failure as failure:
                if failure.pause is None or (pause := next(pauses, None)) is None:
                    raise
                time.sleep(min(max(pause, failure.pause), LONGEST_PAUSE))

    @contextmanager
    def request(
        self, path: str, parameters: Mapping[str, str], body: bytes | None = None, kind: str = "text/plain"
    ) -> Iterator[http.client.HTTPResponse]:
        """A successful reply. Redirects are not followed, so credentials go to one address only."""
        headers = {"Accept": "application/json", "Content-Type": kind, "User-Agent": "kpiloop"}
        if self._token or self._login:
            headers["Authorization"] = f"Token {self._token}" if self._token else f"Basic {self._basic}"
        target = f"{quote(self._url.path, '/%')}{path}?{urlencode(parameters)}"
        with self._explained(), closing(self._connection()) as connection:
            connection.response_class = _Reply
            connection.request("GET" if body is None else "POST", target, body, headers)
            with connection.getresponse() as reply:
                if reply.status >= 300:
                    raise self._refusal(reply.status, reply.read1(4096), reply.getheader("Retry-After"))
                if "html" in reply.getheader("Content-Type", ""):
                    raise self.failure(NOT_INFLUXDB)
                yield reply

    def pieces(self, read: Callable[[int], bytes]) -> Iterator[bytes]:
        """A reply's body as it arrives."""
        deadline = time.monotonic() + PATIENCE * self._seconds
        while piece := read(BUFFER):
            if time.monotonic() > deadline:
                raise self.failure(f"was still answering after {PATIENCE} times influxdb.timeout")
            yield piece

    @contextmanager
    def api(self) -> Iterator["InfluxDBClient"]:
        """influxdb-client, for Flux and the 2.x API, failing as other requests do."""
        from influxdb_client import InfluxDBClient
        from influxdb_client.client.exceptions import InfluxDBError
        from urllib3 import exceptions

        client = InfluxDBClient(
            self.settings.url,
            token=self._token or self._login or None,
            timeout=self.settings.timeout,
            ssl_ca_cert=str(self.settings.ca_file) if self.settings.ca_file else None,
            retries=False,
        )
        with self._explained(), client:
            try:
                yield client
            except InfluxDBError as error:
                status = getattr(error, "status", None)
                if not status:
                    raise OSError(getattr(error, "reason", "")) from None
                said = error.message if isinstance(error.message, bytes) else str(error.message).encode()
                raise self._refusal(status, said, error.retry_after) from None
            except exceptions.ProtocolError:
                raise http.client.HTTPException from None
            except exceptions.NewConnectionError as error:
                raise OSError(str(error).rpartition("] ")[2]) from None
            except exceptions.TimeoutError:
                raise TimeoutError from None
            except exceptions.HTTPError as error:
                raise OSError(str(error)) from None

    def _connection(self) -> http.client.HTTPConnection:
        if self._url.scheme == "https":
            return http.client.HTTPSConnection(self._url.netloc, timeout=self._seconds, context=self._tls)
        return http.client.HTTPConnection(self._url.netloc, timeout=self._seconds)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.settings.ca_file)
        except OSError:
            raise InvalidInput("influxdb.ca_file holds no readable PEM certificate") from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            waited = format_duration(self.settings.timeout)
            raise self.failure(f"did not answer within {waited} (influxdb.timeout)") from None
        except (http.client.HTTPException, ConnectionResetError, BrokenPipeError):
            raise self.failure(CUT_OFF, pause=0) from None
        except OSError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                problem = f"has a certificate that is not trusted: {error}"
                raise self.failure(f"{problem}; for a private CA, set influxdb.ca_file") from None
            raise self.failure(f"could not be reached: {error.strerror or error}", pause=0) from None

    def _refusal(self, status: int, body: bytes, retry_after: str | None) -> Failure:
        if status < 400:
            return self.failure(NOT_INFLUXDB, status)
        said: Any = body.decode(errors="replace").strip()
        try:
            document = orjson.loads(body)
            said = document.get("error") or document.get("message") or said
        except (orjson.JSONDecodeError, AttributeError):
            said = "a web page" if said.startswith("<") else said
        problem = f"answered {status}" + (f" ({HINTS[status]})" if status in HINTS else "")
        pause = float(retry_after) if retry_after and retry_after.isdecimal() else 0
        return self.failure(
            f"{problem}: {said}" if said else problem,
            status,
            pause if status == 429 or status >= 500 else None,
        )

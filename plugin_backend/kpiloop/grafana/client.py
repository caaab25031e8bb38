"""Grafana's HTTP API, with every timeout, retry and failure in one place."""

from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from kpiloop.config import Grafana
from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.domain.time import SECOND, format_duration

BUSY = (429, 502, 503, 504)
ADVICE = {
    401: "check grafana.token",
    403: "the token's service account needs the Editor role, in the organization of grafana.org_id",
    429: "it is limiting requests",
}
LOGIN_ADVICE = {401: "check the user and password", 403: "the user must be an Admin of the organization"}


class Refused(Unavailable):
    """Grafana answered with an error."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _Disconnected(Unavailable):
    pass


RETRY = Retrying(
    retry=retry_if_exception(lambda x: isinstance(x, _Disconnected) or getattr(x, "status", 0) in BUSY),
    stop=stop_after_attempt(3),
    wait=wait_exponential(0.2, exp_base=5),
    reraise=True,
)


class GrafanaClient:
    """`api` is grafana-client's. `request` is for what that lacks or gets wrong."""

    def __init__(self, settings: Grafana, login: tuple[str, str] | None = None) -> None:
        """A user and a password replace the token, for what only an admin may do."""
        from grafana_client import GrafanaApi

        self.settings = settings
        token = settings.token.get_secret_value().strip() if settings.token else None
        if token and not (token.isascii() and token.isprintable()):
            raise InvalidInput("grafana.token has characters that are not allowed in a token; copy it again")
        self._secret, self._advice = (login[1], ADVICE | LOGIN_ADVICE) if login else (token, ADVICE)
        address = urlsplit(settings.url)
        self.api = GrafanaApi(
            # Grafana reads a login as UTF-8, and the library would send text as Latin-1.
            (login[0].encode(), login[1].encode()) if login else token,
            host=address.netloc,
            url_path_prefix=f"{address.path}/".lstrip("/"),
            protocol=address.scheme,
            verify=str(settings.ca_file) if settings.ca_file else True,
            timeout=settings.timeout / SECOND,
            organization_id=settings.org_id,
        )
        # A redirect leads to a login page, or turns a write into a read that seems to succeed.
        self.api.client.s.max_redirects = 0
        for method in ("GET", "POST", "DELETE"):  # so the library's methods get our retries and messages
            setattr(self.api.client, method, partial(self.request, method))

    def request(self, method: str, path: str, **request: Any) -> Any:
        """The path starts after `/api`, or with `/apis`. A write is sent once: it may have worked."""
        send = partial(self._send, method, path.removeprefix("/api"), **request)
        return RETRY.copy()(send) if method in ("GET", "DELETE") else send()

    def get(self, path: str, params: Mapping[str, Any] | None = None) -> Any:
        return self.request("GET", path, params=params)

    def close(self) -> None:
        self.api.client.s.close()

    def _send(self, method: str, path: str, **request: Any) -> Any:
        from grafana_client.client import GrafanaException, GrafanaTimeoutError
        from niquests import exceptions

        # The library's own messages stay out of ours, because some of them quote the request's headers.
        grafana, proxy = f"Grafana at {self.settings.url}", "check grafana.url and any proxy"
        try:
            reply = getattr(self.api.client, method.lower())(path, **request)
        except (GrafanaException, exceptions.RequestException) as error:
            if isinstance(error, GrafanaTimeoutError) or "timed out" in str(error):
                problem = f"did not answer within {format_duration(self.settings.timeout)}"
            elif isinstance(error, GrafanaException) and error.status_code:
                answer = f"{grafana} answered {method} /api{path} with {error.status_code}"
                raise Refused(answer + self._reason(error), error.status_code) from None
            elif isinstance(error, exceptions.SSLError):
                problem = "failed the TLS check; for a private CA, set grafana.ca_file"
            elif isinstance(error, exceptions.TooManyRedirects):
                problem = f"redirects API requests, perhaps to a login page; {proxy}"
            elif isinstance(error, exceptions.ConnectionError):
                raise _Disconnected(f"{grafana} cannot be reached, or closed the connection") from None
            else:
                raise _Disconnected(f"{grafana} sent a reply that is cut off or is not JSON") from None
            raise Unavailable(f"{grafana} {problem}") from None
        if isinstance(reply, str):
            raise Unavailable(f"{grafana} sent a web page instead of JSON, perhaps a login page; {proxy}")
        return reply

    def _reason(self, error: Any) -> str:
        said = str(error.response.get("message", "")) if isinstance(error.response, dict) else ""
        said = " ".join((said.replace(self._secret, "***") if self._secret else said).split())[:200]
        advice = self._advice.get(error.status_code)
        return (f" ({said})" if said else "") + (f"; {advice}" if advice else "")

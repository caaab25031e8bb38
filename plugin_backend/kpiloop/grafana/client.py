"""Grafana's HTTP API, with every timeout, retry and failure in one place."""

import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from kpiloop.config import Grafana
from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.domain.time import SECOND, format_duration

PAUSES = (0.2, 1.0)  # seconds before each retry
PASSING = (429, 502, 503, 504)
ADVICE = {
    401: "check grafana.token",
    403: "the token's service account needs the Editor role, in the organization of grafana.org_id",
}
LOGIN_ADVICE = {401: "check the user and password", 403: "the user must be an Admin of the organization"}


class Refused(Unavailable):
    """Grafana answered with an error."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _Broken(Unavailable):
    """The connection failed, which it may not do a moment later."""


class GrafanaClient:
    """Paths start after `/api`, as in `get("/health")`. Replies are parsed JSON."""

    def __init__(self, settings: Grafana, login: tuple[str, str] | None = None) -> None:
        """A user and a password stand in for the token, for what only an admin may do."""
        from grafana_client import GrafanaApi

        self.settings = settings
        token = settings.token.get_secret_value().strip() if settings.token else None
        if token and not (token.isascii() and token.isprintable()):
            raise InvalidInput("grafana.token holds characters that no token has; copy it again")
        self._secret, self._advice = (login[1], LOGIN_ADVICE) if login else (token, ADVICE)
        address = urlsplit(settings.url)
        # Its annotation helpers neither escape tags nor leave out empty ones, so only its client is used.
        self._client = GrafanaApi(
            # Grafana reads a login as UTF-8, and the library would send text as Latin-1.
            (login[0].encode(), login[1].encode()) if login else token,
            host=address.netloc,
            url_path_prefix=f"{address.path}/".lstrip("/"),
            protocol=address.scheme,
            verify=str(settings.ca_file) if settings.ca_file else True,
            timeout=settings.timeout / SECOND,
            organization_id=settings.org_id,
        ).client
        # A redirect leads to a login page, or turns a write into a read that seems to succeed.
        self._client.s.max_redirects = 0

    def get(self, path: str, params: Mapping[str, Any] | None = None) -> Any:
        return self._repeated("GET", path, params=params)

    def delete(self, path: str) -> Any:
        return self._repeated("DELETE", path)

    def post(self, path: str, body: Mapping[str, Any]) -> Any:
        """Sent once: if it fails, it may still have taken effect."""
        return self._send("POST", path, json=body)

    def patch(self, path: str, body: Mapping[str, Any]) -> Any:
        """Sent once: a later try could overwrite what somebody saved in between."""
        return self._send("PATCH", path, json=body)

    def close(self) -> None:
        self._client.s.close()

    def _repeated(self, method: str, path: str, **request: Any) -> Any:
        for pause in PAUSES:
            try:
                return self._send(method, path, **request)
            except (_Broken, Refused) as error:
                if isinstance(error, Refused) and error.status not in PASSING:
                    raise
            time.sleep(pause)
        return self._send(method, path, **request)

    def _send(self, method: str, path: str, **request: Any) -> Any:
        from grafana_client.client import GrafanaException, GrafanaTimeoutError
        from niquests import exceptions

        # The library's own messages stay out of ours, because some of them quote the request's headers.
        grafana = f"Grafana at {self.settings.url}"
        try:
            reply = getattr(self._client, method)(path, **request)
        except (GrafanaException, exceptions.RequestException) as error:
            if isinstance(error, GrafanaTimeoutError) or "timed out" in str(error):
                waited = format_duration(self.settings.timeout)
                raise Unavailable(f"{grafana} did not answer within {waited}") from None
            if isinstance(error, GrafanaException) and error.status_code:
                answer = f"{grafana} answered {method} /api{path} with {error.status_code}"
                raise Refused(answer + self._reason(error), error.status_code) from None
            if isinstance(error, exceptions.SSLError):
                problem = "failed the TLS check; for a private CA, set grafana.ca_file"
            elif isinstance(error, exceptions.TooManyRedirects):
                problem = "redirects its API, perhaps to a login page; check grafana.url and any proxy"
            elif isinstance(error, exceptions.ConnectionError):
                raise _Broken(f"{grafana} cannot be reached, or closed the connection") from None
            else:
                raise _Broken(f"{grafana} sent a reply that is cut off or is not JSON") from None
            raise Unavailable(f"{grafana} {problem}") from None
        if isinstance(reply, str):
            raise Unavailable(
                f"{grafana} sent a web page, perhaps a login page, in place of JSON; "
                "check grafana.url and any proxy"
            )
        return reply

    def _reason(self, error: Any) -> str:
        said = str(error.response.get("message", "")) if isinstance(error.response, dict) else ""
        said = " ".join((said.replace(self._secret, "***") if self._secret else said).split())[:200]
        advice = (
            "it is limiting requests" if error.status_code == 429 else self._advice.get(error.status_code)
        )
        return (f" ({said})" if said else "") + (f"; {advice}" if advice else "")

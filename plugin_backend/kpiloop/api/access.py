"""Who is calling, and what they may do."""

from dataclasses import dataclass
from hmac import compare_digest
from typing import Literal, get_args

import orjson
from werkzeug.datastructures import Headers
from werkzeug.exceptions import Forbidden

from kpiloop.config import Role

Right = Literal["read", "review", "administer"]
ROLES: tuple[Role, ...] = get_args(Role)
LONGEST_LOGIN = 190  # Grafana's own limit


@dataclass(frozen=True)
class Caller:
    login: str
    lacks: dict[Right, Role]  # the rights that they lack, each with the role that it takes

    def require(self, right: Right) -> None:
        if role := self.lacks.get(right):
            raise Forbidden(f"this needs the {role} role in Grafana; ask an admin for it")


@dataclass(frozen=True)
class Access:
    token: str
    reviewers: Role = "Editor"

    def identify(self, headers: Headers) -> Caller:
        """Refusals are 403, never 401: on a 401 Grafana's frontend sends the request again."""
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        if scheme.lower() not in ("bearer", "grafana") or not compare_digest(
            token.encode(), self.token.encode()
        ):
            raise Forbidden("the API token is missing or wrong")
        # Grafana's proxy has a scheme of its own. Were it Bearer, a user who got the proxy to drop their
        # identity would pass for the holder of the token.
        if scheme.lower() == "bearer" and "X-Grafana-Context" not in headers:
            login, role = "local", "Admin"
        else:
            login, role = _grafana_user(headers.get("X-Grafana-Context", ""))
        least: dict[Right, Role] = {"read": "Viewer", "review": self.reviewers, "administer": "Admin"}
        rank = ROLES.index(role) if role in ROLES else -1
        return Caller(login, {right: needed for right, needed in least.items() if rank < ROLES.index(needed)})


def _grafana_user(header: str) -> tuple[str, str]:
    try:
        context = orjson.loads(header.encode("latin-1"))  # WSGI's reading of the bytes
        login = "".join(filter(str.isprintable, str(context.get("Login") or "anonymous")))
        return login[:LONGEST_LOGIN], str(context.get("OrgRole"))
    except (ValueError, AttributeError):
        raise Forbidden("Grafana sent no user name with the request; sign in again") from None

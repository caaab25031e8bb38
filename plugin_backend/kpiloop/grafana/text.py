"""An annotation's text: lines of ours, which Grafana shows as HTML, and whatever a person adds to them."""

import html
import re
from collections.abc import Iterable

from kpiloop.config import Grafana
from kpiloop.grafana.provisioning import APP

BREAK = "<br>"


def escape(text: str) -> str:
    """Line ends become references too, because a browser's editor would rewrite them."""
    return re.sub(r"[\x00-\x1f]", lambda found: f"&#{ord(found[0])};", html.escape(text))


def link(settings: Grafana, label: str, incident: int | None = None) -> str:
    query = f"?incident={incident}" if incident else ""
    return f'<a href="{escape(settings.public_url or settings.url)}/a/{APP}{query}">{label}</a>'


def with_links(text: str) -> str:
    """A person's text. Its web addresses become links, and all else stays text."""
    parts = map(escape, re.split(r"""(https?://[^\s<>"]*[^\s<>".,;:!?)])""", text))
    return "".join(f'<a href="{part}">{part}</a>' if at % 2 else part for at, part in enumerate(parts))


def join(lines: Iterable[str]) -> str:
    return f"{BREAK}\n".join(line for line in lines if line)


def lines(text: str) -> list[str]:
    return text.split(f"{BREAK}\n") if text else []


def typed(text: str, published: Iterable[str]) -> str:
    """What a person wrote: the text less every line that we ever published on this annotation."""
    for line in sorted(published, key=len, reverse=True):
        text = text.replace(line, "")
    return "\n".join(line.strip() for line in text.replace(BREAK, "\n").splitlines() if line.strip())

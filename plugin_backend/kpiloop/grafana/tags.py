"""Annotation tags: those that name a series, and those that people type to give a verdict.

Grafana cuts a tag at its second colon, trims its spaces and limits its size. Ordinary names pass as they
are, so that `cell:$cell` in a dashboard matches. The rest are percent-encoded, and no two share a tag.
"""

import re
from collections.abc import Iterable
from hashlib import sha256
from typing import get_args

from kpiloop.domain.grid import Entity
from kpiloop.domain.thresholds import SEVERITIES
from kpiloop.domain.verdicts import VerdictKind

MARKER = "kpiloop"
SUMMARY, UNCLEAR, IGNORED = "status:summary", "status:unclear", "status:ignored"
PLANNED, WITHDRAWN = "status:planned", "status:withdrawn"
STATUSES = {SUMMARY, UNCLEAR, IGNORED, PLANNED, WITHDRAWN} | {
    f"status:{status}" for status in ("unreviewed", *get_args(VerdictKind))
}
SEVERITY_TAGS = [f"severity:{severity}" for severity in SEVERITIES]

# In bytes. Grafana's columns hold 100 characters, and by default a whole list may take 500 bytes.
LONGEST_KEY, LONGEST_VALUE, LONGEST_LIST = 50, 100, 500
ROOM_TO_TYPE = 80

WORDS = {
    **{word: word for word in ("confirmed", "dismissed", "modified", "added", "expected", "works")},
    **dict.fromkeys(("new_normal", "new-normal", "new normal"), "new_normal"),
    "planned": "works",
}
STATUS_WORDS = {f"status:{typed}": word for typed, word in WORDS.items() if f"status:{typed}" in STATUSES}
# A query for a bare key matches it with any value.
SPELLINGS = [case(key) for key in (*WORDS, "verdict") for case in (str.lower, str.capitalize, str.upper)]
OUR_KEYS = {MARKER, "monitor", "entity", "kpi", "severity", "status", "verdict", *WORDS}
UNSAFE = re.compile(r"[:\x00-\x1f\x7f-\x9f]|%(?=[0-9A-Fa-f]{2}|~)|\A\s|\s\Z")


def tag(key: str, name: str) -> str:
    """For our own keys, as in `tag("kpi", "drop_rate")`."""
    return f"{key}:{_encoded(name, LONGEST_VALUE)}"


def entity_key(key: str) -> str:
    """A source's tag key, kept apart from those that have a meaning here."""
    if key.lower() in OUR_KEYS:
        return _percent(key[0]) + key[1:]
    return _encoded(key, LONGEST_KEY)


def entity_tag(key: str, value: str) -> str:
    return tag(entity_key(key), value)


def entity_tags(entity: Entity) -> list[str]:
    return [entity_tag(*pair) for pair in entity.tags.items()] or [tag("entity", entity.name)]


def status_in(tags: Iterable[str]) -> str | None:
    return next((one for one in tags if one in STATUSES), None)


def split(typed: str) -> tuple[str, str]:
    key, _, value = typed.partition(":")
    return key.strip(), value.strip()


def word(typed: str) -> str | None:
    """What a tag asks for, in any case and with or without `verdict:`."""
    key, value = split(typed.lower())
    return WORDS.get(value) if key == "verdict" else None if value else WORDS.get(key)


def is_marker(typed: str) -> bool:
    return typed.strip().lower() == MARKER


def size(tags: Iterable[str]) -> int:
    """As Grafana counts it."""
    return 1 + sum(len(one.encode()) + 3 for one in tags)


def fitting(kept: Iterable[str], wanted: Iterable[str], limit: int = LONGEST_LIST) -> list[str]:
    """The kept tags, and then each wanted one that there is room for."""
    tags = list(kept)
    for one in wanted:
        if one not in tags and size([*tags, one]) <= limit:
            tags.append(one)
    return tags


def _percent(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text.encode())


def _encoded(name: str, limit: int) -> str:
    text = UNSAFE.sub(lambda found: _percent(found[0]), name)
    if len(text.encode()) <= limit:
        return text
    ending = "%~" + sha256(name.encode()).hexdigest()[:20]
    return text.encode()[: limit - len(ending)].decode(errors="ignore") + ending

"""Grafana's annotations, as its API gives and takes them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from kpiloop.domain.errors import Unavailable
from kpiloop.grafana import tags
from kpiloop.grafana.client import GrafanaClient, Refused
from kpiloop.grafana.tags import MARKER

PAGE = 500
# Grafana cannot page through annotations that cover one instant, so those take a longer page.
LONG_PAGE = 5000
SEARCHES = 6
STATUSES = f"{MARKER}_statuses"


@dataclass(frozen=True)
class Annotation:
    id: int
    start: int
    end: int
    text: str
    tags: list[str]
    created: int
    updated: int
    data: dict[str, Any]  # people neither see nor edit it

    @staticmethod
    def of(row: Mapping[str, Any]) -> "Annotation":
        """Grafana leaves out what is zero or empty."""
        data = row.get("data")
        return Annotation(
            row["id"],
            row.get("time", 0),
            row.get("timeEnd", 0),
            row.get("text", "").replace("\0", ""),
            row.get("tags") or [],
            row.get("created", 0),
            row.get("updated", 0),
            data if isinstance(data, dict) else {},
        )

    @property
    def statuses(self) -> list[str]:
        """Every status of a verdict that we ever gave it."""
        given = self.data.get(STATUSES)
        return given if isinstance(given, list) else []

    @property
    def plain_tags(self) -> list[str]:
        """Its tags, with each status that a person typed turned into the verdict tag that they meant.

        Grafana suggests `status:confirmed` to somebody who types `confirmed`. Ours is the first status, if
        it is one that we gave.
        """
        first = tags.status_in(self.tags)
        return [x if x == first and x in self.statuses else tags.STATUS_WORDS.get(x, x) for x in self.tags]

    @property
    def words(self) -> set[str]:
        return {word for word in map(tags.word, self.plain_tags) if word}

    def key_for(self, store: str) -> str | None:
        """What that store knows it by, or None if the store has no business with it.

        An id alone would not do: a Grafana that is set up afresh gives the same ids again.
        """
        if not any(map(tags.is_marker, self.tags)):
            return None
        owner, _, key = str(self.data.get(MARKER, f"{store}/{self.id}-{self.created}")).partition("/")
        return key if owner == store else None


def claim(store: str, key: str, statuses: Iterable[str | None]) -> dict[str, Any]:
    """The `data` that makes an annotation one store's own."""
    return {MARKER: f"{store}/{key}", STATUSES: sorted(tags.STATUS_WORDS.keys() & set(statuses))}


def find(
    client: GrafanaClient,
    tagged: Sequence[str] = (),
    match_any: bool = False,
    span: tuple[int, int] | None = None,
    limit: int | None = None,
) -> list[Annotation]:
    """Those that end last, of all or of those that overlap a span."""
    query: dict[str, Any] = {"type": "annotation", "limit": limit or PAGE, "tags": list(tagged)}
    if match_any:
        query["matchAny"] = "true"
    if span:
        query["from"], query["to"] = (max(moment, 1) for moment in span)  # a zero turns the filter off
    rows = client.get("/annotations", query)
    if not isinstance(rows, list):
        raise Unavailable(
            f"{client.settings.url} does not list annotations as Grafana does; check grafana.url"
        )
    return [Annotation.of(row) for row in rows]


def fetch(client: GrafanaClient, number: int, span: tuple[int, int]) -> Annotation | None:
    """None if it has been deleted. The span is one that it overlaps."""
    try:
        return Annotation.of(client.get(f"/annotations/{number}"))
    except Refused as error:
        if error.status not in (403, 404, 500):
            raise
    # A proxy, a permission or a fault can answer as an unknown id does, so a list has the last word.
    return next((one for one in find(client, span=span, limit=LONG_PAGE) if one.id == number), None)


def create(client: GrafanaClient, fields: Mapping[str, Any]) -> int:
    return int(client.post("/annotations", fields)["id"])


def change(client: GrafanaClient, number: int, fields: Mapping[str, Any]) -> None:
    """What is not named stays as it is. A list of tags replaces the whole list."""
    client.patch(f"/annotations/{number}", fields)


def delete(client: GrafanaClient, number: int) -> None:
    client.delete(f"/annotations/{number}")


def copy(client: GrafanaClient, one: Annotation) -> int:
    return create(
        client, {"time": one.start, "timeEnd": one.end, "text": one.text, "tags": one.tags, "data": one.data}
    )


class Search(NamedTuple):
    found: list[Annotation]
    whole: bool  # no page was full
    ghosts: set[int]  # found by a tag that they no longer have, which Grafana 12 keeps in its index


def search(client: GrafanaClient) -> Search:
    """Those with a verdict tag in a usual spelling, a typed status or a doubt.

    For verdict tags one request does, unless its page is full. Grafana cannot ask for the marker and any
    of several tags, so the tag that crowds the page is then asked for apart.
    """
    # Grafana counts matching tags, so this asks for any two statuses, of which a person typed one.
    found = find(client, ["status", "status:second"])
    ghosts = {one.id for one in found if _names(one)["status"] < 2}
    found += find(client, ["status:added", "status:modified", tags.PLANNED], match_any=True)  # drawn ones
    wanted, whole = [*tags.SPELLINGS, tags.UNCLEAR], True
    for _ in range(SEARCHES):
        found += (page := find(client, wanted, match_any=True))
        ghosts |= {one.id for one in page if _names(one).keys().isdisjoint(wanted)}
        if len(page) < PAGE:
            return Search(found, whole, ghosts)
        # A ghost's status says which tag it had. On MySQL, tags match in any case.
        counts = Counter(tags.STATUS_WORDS.get(name, name) for one in page for name in _names(one))
        crowd = max(wanted, key=lambda name: (counts[name], counts[name.lower()]))
        wanted.remove(crowd)
        found += (page := find(client, [MARKER, crowd]))
        whole &= len(page) < PAGE
    return Search(found, False, ghosts)


def _names(one: Annotation) -> Counter[str]:
    """What a query finds it by: each tag, and each tag's key."""
    return Counter(name for tag in one.tags for name in {tag, tags.split(tag)[0]})


def sweep(client: GrafanaClient, cursor: int) -> tuple[list[Annotation], int]:
    """A page of all with the marker, back in time, and the next cursor. A round starts and ends at zero."""
    for limit in (PAGE, LONG_PAGE):
        page = find(client, [MARKER], span=(1, cursor) if cursor else None, limit=limit)
        if len(page) < limit:
            return page, 0
        reached = min(one.end for one in page)
        if not cursor or reached < cursor:
            return page, max(reached, 0)
    return page, max(min(max(one.start for one in page), cursor) - 1, 0)

"""Grafana's annotations. Of grafana-client's methods for them, only delete is safe to use.

Its search does not escape tags and lacks `matchAny`, its updates erase the tags unless they name them, and
none takes `data` or reads by id.
"""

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
STATUSES, HIDDEN = f"{MARKER}_statuses", f"{MARKER}_hidden"  # keys of `data`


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
    on_dashboard: bool  # somebody drew it, and Grafana shows it on that panel, whatever cell that shows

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
            bool(row.get("dashboardUID")),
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
        """What that store knows it by, or None if it belongs to somebody else.

        An id alone would not do: a Grafana that is set up afresh gives the same ids again.
        """
        if not any(map(tags.is_marker, self.tags)):
            return None
        owner, _, key = str(self.data.get(MARKER, f"{store}/{self.id}-{self.created}")).partition("/")
        return key if owner == store else None


def ownership(store: str, key: str, statuses: Iterable[str | None]) -> dict[str, Any]:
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
        raise Unavailable(f"{client.settings.url} does not answer like Grafana; check grafana.url")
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
    return int(client.request("POST", "/annotations", json=fields)["id"])


def change(client: GrafanaClient, number: int, fields: Mapping[str, Any]) -> None:
    """What is not named stays as it is. A list of tags replaces the complete list."""
    client.request("PATCH", f"/annotations/{number}", json=fields)


def delete(client: GrafanaClient, number: int) -> None:
    client.api.annotations.delete_annotations_by_id(number)


def copy(client: GrafanaClient, one: Annotation) -> int:
    """The copy belongs to the organization, and to no dashboard."""
    return create(
        client, {"time": one.start, "timeEnd": one.end, "text": one.text, "tags": one.tags, "data": one.data}
    )


class Search(NamedTuple):
    found: list[Annotation]
    complete: bool  # no page was full
    stale: set[int]  # found by a tag that they no longer have, which Grafana 12 keeps in its index


def search(client: GrafanaClient) -> Search:
    """Those with a verdict tag in a usual spelling, a typed status or `status:unclear`.

    For verdict tags one request does, unless its page is full. Grafana cannot ask for the marker and any
    of several tags, so the commonest tag on the page then gets its own request.
    """
    # Grafana counts matching tags, so this asks for any two statuses, of which a person typed one.
    found = find(client, ["status", "status:second"])
    stale = {one.id for one in found if _names(one)["status"] < 2}
    found += find(client, ["status:added", "status:modified", tags.PLANNED], match_any=True)  # drawn ones
    wanted, complete = [*tags.SPELLINGS, tags.UNCLEAR], True
    for _ in range(SEARCHES):
        found += (page := find(client, wanted, match_any=True))
        stale |= {one.id for one in page if _names(one).keys().isdisjoint(wanted)}
        if len(page) < PAGE:
            return Search(found, complete, stale)
        # A stale match's status says which tag it had. On MySQL, tags match in any case.
        counts = Counter(tags.STATUS_WORDS.get(name, name) for one in page for name in _names(one))
        commonest = max(wanted, key=lambda name: (counts[name], counts[name.lower()]))
        wanted.remove(commonest)
        found += (page := find(client, [MARKER, commonest]))
        complete &= len(page) < PAGE
    return Search(found, False, stale)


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

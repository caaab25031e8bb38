"""Clearing up after Grafana: annotations that exist twice, and those that match tags they have lost."""

from collections.abc import Sequence

from kpiloop.domain.time import DAY, now
from kpiloop.grafana import annotations as grafana
from kpiloop.grafana import text
from kpiloop.grafana.annotations import Annotation
from kpiloop.grafana.client import GrafanaClient
from kpiloop.store import annotations
from kpiloop.store.annotations import Entry
from kpiloop.store.database import Store

MOST = 5  # of each kind, in one poll
QUIET = DAY  # by then no browser is likely to hold its id


def remove_duplicates(client: GrafanaClient, duplicates: Sequence[tuple[Entry, Annotation]]) -> None:
    """A request that timed out can still take effect, after it has been looked for and sent again."""
    for entry, duplicate in duplicates[:MOST]:
        typed = text.typed(duplicate.text, entry.lines)
        kept = grafana.fetch(client, entry.annotation or 0, (entry.start, entry.end)) if typed else None
        if not typed or (kept and typed == text.typed(kept.text, entry.lines)):
            grafana.delete(client, duplicate.id)


def renew(store: Store, client: GrafanaClient, misindexed: Sequence[tuple[Entry, Annotation]]) -> None:
    """Grafana 12 goes on finding an annotation by every tag that it ever had, so read verdicts would in
    time crowd out unread ones. Only a copy is free of that."""
    quiet = [(entry, old) for entry, old in misindexed if entry.made and old.updated < now() - QUIET]
    for entry, old in quiet[:MOST]:
        replace_with_copy(store, client, entry, old)


def replace_with_copy(store: Store, client: GrafanaClient, entry: Entry, old: Annotation) -> None:
    """A crash leaves a duplicate, and nothing worse."""
    number = grafana.copy(client, old)
    if grafana.fetch(client, old.id, (old.start, old.end)) != old:
        grafana.delete(client, number)  # somebody has just edited it
        return
    with store.write() as db:
        annotations.note(db, entry, annotation=number)
    grafana.delete(client, old.id)

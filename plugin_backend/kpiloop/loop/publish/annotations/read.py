"""Reading verdicts from annotation tags. Each is stored here, and acknowledged when next we publish."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from kpiloop.config import Grafana
from kpiloop.domain.anomalies import FEED
from kpiloop.domain.digest import digest
from kpiloop.domain.errors import InvalidInput, Unavailable, cause_of
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.verdicts import LONGEST_PROSE, Opinion
from kpiloop.domain.works import Works
from kpiloop.grafana import annotations as grafana
from kpiloop.grafana import tags, text
from kpiloop.grafana.annotations import Annotation
from kpiloop.grafana.client import GrafanaClient
from kpiloop.loop.monitors import Loop
from kpiloop.loop.publish.annotations.cleanup import remove_duplicates, renew
from kpiloop.loop.publish.annotations.content import remove_expired
from kpiloop.loop.publish.annotations.tag_verdicts import VERDICT_WORDS, Directory, Edit, Named, Unclear
from kpiloop.loop.publish.annotations.unclear import store_reading
from kpiloop.loop.publish.annotations.write import changes, is_stored, reading_of
from kpiloop.loop.review import works
from kpiloop.store import annotations
from kpiloop.store import works as stored_works
from kpiloop.store.annotations import Entry

log = logging.getLogger(__name__)


def read_tags(loop: Loop, client: GrafanaClient, settings: Grafana) -> None:
    """Usual spellings are searched for. A rolling sweep finds the rest, and what stale saves have undone."""
    store = loop.store
    with store.read() as db:
        cursor = annotations.cursor(db)
    searched, complete, false_hits = grafana.search(client)
    swept, moved = grafana.sweep(client, cursor)
    ours = {one.id: (key, one) for one in (*searched, *swept) if (key := one.key_for(store.identity))}
    with store.read() as db:
        entries = annotations.by_keys(db, [key for key, _ in ours.values()])
        unclear = [one for one in annotations.unclear(db) if not one.due] if complete else []

    directory, failures, outdated, duplicates, misindexed = Directory(loop), [], [], [], []
    for key, found in sorted(ours.values(), key=lambda pair: pair[1].updated):
        entry = entries.get(key)
        try:
            if found.words:
                _read(loop, directory, key, found)
            elif entry and entry.annotation not in (None, found.id):
                duplicates.append((entry, found))
            elif entry and (entry.doubt or entry.annotation is None or changes(entry, found, store.identity)):
                outdated.append((entry, found.id))
            elif entry and found.id in false_hits:
                misindexed.append((entry, found))
            if entry and tags.PLANNED in entry.tags and not found.words:
                _withdraw_if_cancelled(loop, entry)
        except Exception as error:
            log.exception("annotation %d could not be read", found.id)
            failures.append(f"annotation {found.id} could not be read: {cause_of(error)}")
    outdated += [(entry, entry.annotation or 0) for entry in unclear if entry.annotation not in ours]

    if outdated or moved != cursor:
        with store.write() as db:
            for entry, number in outdated:
                annotations.mark_outdated(db, entry, number)
            annotations.move_cursor(db, moved)
    if not moved:
        remove_expired(store)
    remove_duplicates(client, duplicates)
    renew(store, client, misindexed)
    if failures:
        raise Unavailable(failures[0])


def _read(loop: Loop, directory: Directory, key: str, found: Annotation) -> None:
    try:
        with loop.store.write() as db:
            entry = _entry(db, key, found)
            if not is_stored(entry, found) and not (
                entry.doubt and entry.doubt["edit"] == _digest(entry, found)
            ):
                _store(db, loop, directory, entry, found)
    except (Unclear, InvalidInput) as error:
        if isinstance(error, InvalidInput):
            error = Unclear("conflict", f"This tag cannot be saved as a verdict: {error}.")
        with loop.store.write() as db:
            _mark_unclear(db, _entry(db, key, found), found, error)


def _entry(db: Connection, key: str, found: Annotation) -> Entry:
    entry = annotations.by_keys(db, [key]).get(key) or Entry(key, drawn=True, tags=[tags.MARKER])
    entry.annotation, entry.posted = found.id, None
    if entry.drawn:
        entry.start, entry.end = found.start, found.end
    return entry


def _store(db: Connection, loop: Loop, directory: Directory, entry: Entry, found: Annotation) -> None:
    reading, words = reading_of(entry, found), frozenset(found.words)
    rationale = reading["typed"][:LONGEST_PROSE]
    if before := entry.reading:
        # A browser that has not refreshed saves the tags that we read last time, beside any new one.
        stale = before["status"] == reading["status"] != tags.status_in(entry.tags)
        if (stale or entry.unacknowledged) and words not in VERDICT_WORDS and words >= set(before["words"]):
            words -= set(before["words"])
        if before["typed"] == reading["typed"] and before["words"] != reading["words"] and entry.anomaly:
            rationale = ""  # it was written for the earlier verdict
    request = Edit(db, directory, entry, found, words, rationale).request() if words else None
    if isinstance(request, list):
        _plan(db, entry, request, directory.named(db, found), loop.clock())
    store_reading(db, loop, entry, reading, request if isinstance(request, Opinion) else None, "")


def _plan(
    db: Connection, entry: Entry, planned: Sequence[tuple[Monitor, Works]], named: Sequence[Named], now: int
) -> None:
    for monitor, one in planned:
        works.plan(db, monitor, _works_key(entry, monitor.name), one, now)
    if entry.anomaly is None:
        # Charts find it by these. A cell's works get its site's tag too.
        shared = set.intersection(*({*tags.entity_tags(x)} for one in named for x in one.entities))
        where = sorted(shared) if planned[0][1].tags else [tags.tag("entity", FEED)]
        entry.tags = [
            tags.MARKER,
            *(tags.tag("monitor", x.monitor.name) for x in named),
            *where,
            tags.PLANNED,
        ]


def _works_key(entry: Entry, monitor: str) -> str:
    return f"annotation:{entry.key}:{monitor}"


def _withdraw_if_cancelled(loop: Loop, entry: Entry) -> None:
    with loop.store.read() as db:
        standing = any(stored_works.by_key(db, _works_key(entry, name)) for name in loop.monitors)
    if not standing:
        with loop.store.write() as db:
            annotations.save_content(db, [replace(entry, tags=[tags.MARKER, tags.WITHDRAWN])])


def _mark_unclear(db: Connection, entry: Entry, found: Annotation, unclear: Unclear) -> None:
    entry.doubt = {
        "problem": unclear.problem,
        "message": unclear.message,
        "monitor": unclear.monitor,
        "choices": list(unclear.choices),
        "reading": reading_of(entry, found),
        "edit": _digest(entry, found),
    }
    entry.unacknowledged, entry.due = False, entry.due + 1
    annotations.save(db, entry)


def _digest(entry: Entry, found: Annotation) -> str:
    """Of what a person can change about an unclear annotation."""
    typed = sorted(x for x in found.plain_tags if x not in tags.STATUSES)
    return digest(typed, text.typed(found.text, entry.lines), entry.drawn and (found.start, found.end))

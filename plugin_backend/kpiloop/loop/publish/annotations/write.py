"""Making Grafana's annotations agree with the store. Any step may be cut short and taken again."""

from collections.abc import Iterator
from typing import Any

from kpiloop.config import Grafana
from kpiloop.domain.errors import Unavailable
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import HOUR
from kpiloop.grafana import annotations as grafana
from kpiloop.grafana import tags, text
from kpiloop.grafana.annotations import Annotation
from kpiloop.grafana.client import GrafanaClient, Refused
from kpiloop.loop.monitors import Loop
from kpiloop.loop.publish.annotations.cleanup import replace_with_copy
from kpiloop.loop.publish.annotations.content import REVIEWED, refresh, refresh_summary
from kpiloop.store import annotations, monitors
from kpiloop.store.annotations import Entry

# In one poll. Bursts of writes starve Grafana's database.
MOST_CHANGES, MOST_NEW, MOST_REFUSALS = 200, 200, 10


def publish(loop: Loop, client: GrafanaClient, settings: Grafana) -> int:
    """Says how many annotations are still to be made or changed."""
    for monitor in loop.monitors.values():
        refresh(loop, monitor, settings)
    refusals = []
    for entry in _due(loop, settings):
        try:
            (_revise if entry.sent else _create)(loop, client, entry)
        except Refused as error:
            if error.status in (401, 429):
                raise
            grafana.find(client, limit=1)  # raises if the fault is Grafana's, and not this annotation's
            refusals.append(error)
            with loop.store.write() as db:
                annotations.note(db, entry, failures=entry.failures + 1)
        if len(refusals) == MOST_REFUSALS or loop.stopping.is_set():
            break
    if refusals:
        raise Unavailable(f"{len(refusals)} of the annotations could not be written: {refusals[0]}")
    with loop.store.read() as db:
        return annotations.backlog(db, list(loop.monitors))


def changes(entry: Entry, found: Annotation, store: str) -> dict[str, Any]:
    """The least that makes an annotation show its entry. What a person typed stays."""
    status = tags.UNCLEAR if entry.doubt else tags.status_in(entry.tags or [tags.WITHDRAWN])
    wanted = [*([status] if status else []), *(x for x in entry.tags if x not in tags.STATUSES)]
    ours = tags.STATUSES.union(tags.SEVERITY_TAGS if set(wanted) & set(tags.SEVERITY_TAGS) else ())
    read = is_stored(entry, found)
    kept = [x for x in found.plain_tags if x in wanted or not (x in ours or (read and tags.word(x)))]
    fields: dict[str, Any] = {}
    if set(marks := tags.fitting(kept, wanted)) != set(found.tags):
        fields["tags"] = marks
    data = found.data | grafana.ownership(store, entry.key, [*found.statuses, status])
    if entry.drawn and entry.anomaly:  # the anomaly has a region of its own
        data[grafana.HIDDEN] = True
    if _must_move(entry, found) or (data != found.data and (read or status in tags.STATUS_WORDS)):
        fields["data"] = data
    if entry.wanted:
        if (found.start, found.end) != (entry.start, entry.end):
            fields |= {"time": entry.start, "timeEnd": entry.end}
        if found.text != entry.text and not text.typed(found.text, entry.lines):
            fields["text"] = entry.text
    return fields


def reading_of(entry: Entry, found: Annotation) -> dict[str, Any]:
    typed = text.typed(found.text, entry.lines)
    return {"words": sorted(found.words), "typed": typed, "status": tags.status_in(found.tags)}


def is_stored(entry: Entry, found: Annotation) -> bool:
    """Whether its verdict tags are in the store already, and only wait to be taken off."""
    if not entry.unacknowledged or entry.reading is None:
        return False
    now = reading_of(entry, found)
    return all(entry.reading[part] == now[part] for part in ("words", "typed"))


def _due(loop: Loop, settings: Grafana) -> Iterator[Entry]:
    with loop.store.read() as db:
        outdated = annotations.outdated(db, MOST_CHANGES)
    # Those that failed before go last, or they could stall the rest.
    yield from (entry for entry in outdated if not entry.failures)
    for monitor in loop.monitors.values():
        yield from _new(loop, monitor, settings)
    yield from (entry for entry in outdated if entry.failures)


def _new(loop: Loop, monitor: Monitor, settings: Grafana) -> Iterator[Entry]:
    now, cap = loop.clock(), settings.max_annotations
    recent = now - monitor.gap - HOUR
    with loop.store.read() as db:
        if monitors.state(db, monitor.name).progress is not None:
            return  # history is being read, and its oldest anomalies would use up the hour
        room = cap - annotations.made_since(db, monitor.name, now - HOUR, now + HOUR)
        chosen = annotations.waiting(db, monitor.name, min(room, MOST_NEW), recent, REVIEWED, urgent=True)
        # A backlog of old anomalies leaves a fifth of the hour to those that have yet to come.
        room -= cap // 5
        most = min(room, MOST_NEW) - len(chosen)
        chosen += annotations.waiting(db, monitor.name, most, recent, REVIEWED, urgent=False)
    yield from chosen
    summary = refresh_summary(loop, monitor, settings, capped=len(chosen) >= room)
    if summary.due:
        yield summary


def _create(loop: Loop, client: GrafanaClient, entry: Entry) -> None:
    """The attempt is stored first. If no id follows, it is looked for before another is made."""
    with loop.store.write() as db:
        annotations.note(db, entry, posted=entry.start, made=loop.clock(), lines=_with_new_lines(entry))
    fields = {"time": entry.start, "timeEnd": entry.end, "text": entry.text, "tags": entry.tags}
    number = grafana.create(
        client, fields | {"data": grafana.ownership(loop.store.identity, entry.key, entry.tags)}
    )
    with loop.store.write() as db:
        annotations.note(db, entry, annotation=number, posted=None)
        annotations.delivered(db, entry)


def _revise(loop: Loop, client: GrafanaClient, entry: Entry) -> None:
    store = loop.store
    if (lines := _with_new_lines(entry)) != entry.lines:
        # Before they are sent, or a crash would leave them looking like a person's words.
        with store.write() as db:
            annotations.note(db, entry, lines=lines)
        entry.lines = lines
    found = _locate(client, entry, store.identity)
    if found is None:
        _lost(loop, entry)
        return
    unread = bool(found.words) and not is_stored(entry, found)
    if not entry.tags and not unread and not text.typed(found.text, entry.lines):
        grafana.delete(client, found.id)
        _lost(loop, entry)
        return
    # Grafana indexes tags after it stores an annotation, and may have failed in between.
    fields = ({} if entry.annotation else {"tags": found.tags}) | changes(entry, found, store.identity)
    if fields:
        grafana.change(client, found.id, fields)
    with store.write() as db:
        annotations.note(db, entry, annotation=found.id, posted=None)
        annotations.delivered(db, entry, unacknowledged=entry.unacknowledged and unread)
    if _must_move(entry, found):
        changed = grafana.fetch(client, found.id, (found.start, found.end))
        if changed and not changed.words:
            replace_with_copy(store, client, entry, changed)


def _must_move(entry: Entry, found: Annotation) -> bool:
    """Once a drawn region is understood it leaves its dashboard, so that only its own charts show it."""
    placed = entry.anomaly is not None or any(x.startswith("monitor:") for x in entry.tags)
    return found.on_dashboard and placed and not entry.doubt


def _locate(client: GrafanaClient, entry: Entry, store: str) -> Annotation | None:
    if entry.annotation is None:
        moment = entry.posted or 0
        candidates = grafana.find(client, span=(moment, moment), limit=grafana.LONG_PAGE)
    else:
        found = grafana.fetch(client, entry.annotation, (entry.start, entry.end))
        candidates = [found] if found else []
    return next((one for one in candidates if one.key_for(store) == entry.key), None)


def _lost(loop: Loop, entry: Entry) -> None:
    """Grafana does not have it. If it is one of ours and is wanted, it waits to be made again."""
    with loop.store.write() as db:
        made = entry.made if entry.annotation else None
        cleared = dict.fromkeys(("annotation", "posted", "doubt"))
        annotations.note(db, entry, **cleared, made=made, unacknowledged=False, due=int(entry.wanted))


def _with_new_lines(entry: Entry) -> list[str]:
    return list(dict.fromkeys([*entry.lines, *text.lines(entry.text)]))

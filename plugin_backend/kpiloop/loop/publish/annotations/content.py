"""What Grafana's annotations should show, worked out from the store alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from uuid import uuid4

from sqlalchemy import Connection

from kpiloop.config import Grafana
from kpiloop.domain.anomalies import ENDINGS, FEED, LASTING, Anomaly, Incident
from kpiloop.domain.digest import digest
from kpiloop.domain.grid import Entity
from kpiloop.domain.impact import impact_text
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.thresholds import SEVERITIES
from kpiloop.domain.traces import Series
from kpiloop.domain.words import figure
from kpiloop.grafana import tags, text
from kpiloop.grafana.tags import MARKER, tag
from kpiloop.loop.monitors import Loop
from kpiloop.store import annotations, incidents, monitors, notes, verdicts
from kpiloop.store.annotations import Entry
from kpiloop.store.database import Store
from kpiloop.store.notes import Note
from kpiloop.store.verdicts import Verdict

BATCH = 200
LARGER = "It is part of a larger incident. A verdict tag covers all of it."
REVIEWED = len(SEVERITIES)  # the rank of what an expert has judged
QUOTED = 200  # characters of a rationale
QUOTED_NOTES = 3


def refresh(loop: Loop, monitor: Monitor, settings: Grafana) -> None:
    """Work out the annotations of every incident that has changed."""
    after = 0
    while not loop.stopping.is_set():
        with loop.store.read() as db:
            counts = annotations.unpublished(db, monitor.name, after, BATCH)
            if not counts:
                return
            found = incidents.by_ids(db, counts)
            known = {entry.key: entry for entry in annotations.of_incidents(db, list(counts))}
            wanted = list(_entries(db, monitor, settings, found, list(known.values())))
        with loop.store.write() as db:
            annotations.save(db, *(entry for entry in wanted if entry.key not in known))
            annotations.save_content(db, [entry for entry in wanted if known.get(entry.key, entry) != entry])
            annotations.published(db, counts)
        after = max(counts)


def refresh_summary(loop: Loop, monitor: Monitor, settings: Grafana, capped: bool) -> Entry:
    """One annotation stands for all that the hourly cap holds up, until the last of them has its own."""
    key = f"summary-{monitor.name}"
    with loop.store.write() as db:
        count, latest = annotations.queue(db, monitor.name)
        entry = annotations.by_keys(db, [key]).get(key) or Entry(key, monitor.name)
        summary = _gone(entry)
        if count and (capped or entry.tags):
            lines = (
                f"<b>{count:,} more {'anomaly' if count == 1 else 'anomalies'}</b> in {monitor.name}",
                f"Only {settings.max_annotations:,} are annotated an hour, the most severe first.",
                text.link(settings, "Review them all"),
            )
            marks = [MARKER, tag("monitor", monitor.name), tags.SUMMARY]
            summary = replace(entry, start=latest, end=latest, tags=marks, text=text.join(lines))
        if summary != entry:
            summary.due = entry.due + 1 if summary.sent or summary.wanted else 0
            annotations.save(db, summary)
        return summary


def remove_expired(store: Store) -> None:
    """An annotation goes when its anomaly passes the retention period, since its link leads nowhere."""
    with store.read() as db:
        expired = annotations.expired(db, 5000)
    if expired:
        with store.write() as db:
            annotations.save_content(db, [_gone(entry) for entry in expired if entry.sent])
            annotations.forget(db, [entry for entry in expired if not entry.sent])


def _entries(
    db: Connection, monitor: Monitor, settings: Grafana, found: Sequence[Incident], known: Sequence[Entry]
) -> Iterator[Entry]:
    entries = defaultdict(list)
    for entry in known:
        entries[entry.anomaly].append(entry)

    @cache
    def entity_tags(name: str) -> list[str]:
        own = {} if name == FEED else monitors.entity(db, monitor.name, name).tags
        # If there is no room for them all, those that tell entities apart stay.
        first = {key: own[key] for key in (*monitor.entity, monitor.group or "") if key in own}
        return tags.entity_tags(Entity(name, first | own))

    noted = notes.of_incidents(db, [incident.id for incident in found])
    for incident in found:
        verdict = verdicts.by_id(db, incident.verdict) if incident.verdict else None
        status = tag("status", incident.status)
        said = [_opinion(verdict) if verdict else "", *map(_note, noted[incident.id][-QUOTED_NOTES:])]
        for member in _annotated(incident):
            own = entries.pop(member.id, [])
            yield from (replace(entry, tags=[MARKER, status], digest=status) for entry in own if entry.drawn)
            ours = next((entry for entry in own if not entry.drawn), None)
            if ours is None and incident.status == "dismissed" and not member.alerted:
                continue  # nobody has seen it in Grafana, and now nobody needs to
            marks = [MARKER, tag("monitor", monitor.name), *entity_tags(member.entity)]
            yield _entry(monitor, settings, incident, member, said, marks, ours)
    yield from (_gone(entry) for rest in entries.values() for entry in rest)


def _annotated(incident: Incident) -> list[Anomaly]:
    """Held-back anomalies would flood a dashboard. They are in the panel, until an expert says more."""
    wholly = incident.verdict is not None and not incident.alerted
    members = [x for x in incident.members if x.alerted or wholly or incident.status == "added"]
    if incident.window_start is None:
        return members
    # With an expert's times, all of one series would be the same region.
    first: dict[Series, Anomaly] = {}
    for member in sorted(members, key=lambda member: (not member.alerted, member.id)):
        first.setdefault(member.series, member)
    return list(first.values())


def _entry(
    monitor: Monitor,
    settings: Grafana,
    incident: Incident,
    member: Anomaly,
    said: list[str],
    naming: list[str],
    entry: Entry | None,
) -> Entry:
    entry = entry or Entry(uuid4().hex, monitor.name, member.id, due=1)
    detected = bool(member.peak) or member.cause != "deviation"
    own = [
        *([tag("kpi", member.variable)] if member.variable else []),
        *([tags.SEVERITY_TAGS[member.severity]] if detected else []),
        tag("status", incident.status),
    ]
    marks = [*tags.fitting([], naming, tags.LONGEST_LIST - tags.ROOM_TO_TYPE - tags.size(own)), *own]
    others = [
        _ending(incident, member),
        LARGER if incident.size > 1 else "",
        *said,
        text.link(settings, "Review", incident.id),
    ]
    # While an anomaly only grows, only its times are sent, which cannot undo a person's edit.
    shows = digest(marks, others, member.open)
    fresh = shows != entry.digest or not entry.sent or not member.open
    span = member if incident.window_start is None else incident
    return replace(
        entry,
        start=span.start,
        end=span.end + monitor.step,
        tags=marks,
        text=text.join([_facts(monitor, member), *others]) if fresh else entry.text,
        digest=shows,
        rank=REVIEWED if incident.verdict and incident.status != "dismissed" else member.severity,
    )


def _facts(monitor: Monitor, member: Anomaly) -> str:
    if member.cause == "dead_feed":
        return f"<b>{monitor.name}</b>: most entities sent no data."
    name = f"{member.variable} on {member.entity}" if member.variable else member.entity
    if member.cause == "silent":
        facts = "it sent no data, while the others did"
    elif member.cause in LASTING:
        facts = "it has been getting worse for days" if member.cause == "slide" else "it is chronically bad"
    elif not member.peak:
        facts = "the detector did not find it"
    elif member.observed is None or member.expected is None:
        facts = "unlike its nominal behaviour"
    else:
        unit = monitor.variable(member.variable).unit
        observed, expected = (f"{figure(x, 1e15)} {unit}".strip() for x in (member.observed, member.expected))
        facts = f"mean {observed}{' at first' if member.open else ''}, expected {expected}"
    if cost := impact_text(member):
        facts += f". Impact{' at first' if member.open else ''}: {cost}"
    return f"<b>{text.escape(name)}</b>: {text.escape(facts)}."


def _ending(incident: Incident, member: Anomaly) -> str:
    """A dismissal has a line of its own."""
    return f"{ENDINGS[member.ending]}." if member.ending and not incident.muted else ""


def _opinion(verdict: Verdict) -> str:
    reason = f" as {verdict.reason.replace('_', ' ')}" if verdict.reason else ""
    author = f" by {verdict.author}" if verdict.author else ""
    quoted = verdict.rationale[:QUOTED] + "…" * (len(verdict.rationale) > QUOTED)
    said = f"{verdict.kind.capitalize()}{reason}{author}" + (f": {quoted}" if quoted else "")
    return f"<i>{text.escape(said)}</i>"


def _note(note: Note) -> str:
    return f"Note from {text.escape(note.author)}: {text.with_links(note.text)}"


def _gone(entry: Entry) -> Entry:
    return replace(entry, tags=[], digest="")

"""What Grafana's annotations should show, worked out from the store alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from uuid import uuid4

from sqlalchemy import Connection

from kpiloop.config import Grafana
from kpiloop.domain.anomalies import FEED, Anomaly, Incident
from kpiloop.domain.digest import digest
from kpiloop.domain.grid import Entity
from kpiloop.domain.thresholds import SEVERITIES
from kpiloop.domain.traces import Series
from kpiloop.domain.words import figure
from kpiloop.grafana import tags, text
from kpiloop.grafana.tags import MARKER, tag
from kpiloop.loop.watch import Watch
from kpiloop.store import annotations, incidents, monitors, verdicts
from kpiloop.store.annotations import Entry
from kpiloop.store.database import Store
from kpiloop.store.tables import incidents as table
from kpiloop.store.verdicts import Verdict

BATCH = 200
LARGER = "It is part of a larger incident. A verdict tag covers all of it."
REVIEWED = len(SEVERITIES)  # the rank of what an expert has judged
QUOTED = 200  # characters of a rationale


def draft(watch: Watch, settings: Grafana) -> None:
    """Bring the ledger in line with every incident that has changed."""
    after = 0
    while not watch.stopping.is_set():
        with watch.store.read() as db:
            counts = annotations.unpublished(db, watch.name, after, BATCH)
            if not counts:
                return
            found = incidents.where(db, table.c.id.in_(counts))
            known = {entry.key: entry for entry in annotations.of_incidents(db, list(counts))}
            drafts = list(_drafts(db, watch, settings, found, list(known.values())))
        with watch.store.write() as db:
            annotations.save(db, *(entry for entry in drafts if entry.key not in known))
            annotations.redraft(db, [entry for entry in drafts if known.get(entry.key, entry) != entry])
            annotations.published(db, counts)
        after = max(counts)


def draft_summary(watch: Watch, settings: Grafana, capped: bool) -> Entry:
    """One annotation stands for all that the hourly cap holds up, until the last of them has its own."""
    key = f"summary-{watch.name}"
    with watch.store.write() as db:
        count, latest = annotations.queue(db, watch.name)
        entry = annotations.by_keys(db, [key]).get(key) or Entry(key, watch.name)
        summary = _gone(entry)
        if count and (capped or entry.tags):
            lines = (
                f"<b>{count:,} more {'anomaly' if count == 1 else 'anomalies'}</b> in {watch.name}",
                f"Only {settings.max_annotations:,} are annotated an hour, the most severe first.",
                text.link(settings, "Review them all"),
            )
            marks = [MARKER, tag("monitor", watch.name), tags.SUMMARY]
            summary = replace(entry, start=latest, end=latest, tags=marks, text=text.join(lines))
        if summary != entry:
            summary.due = entry.due + 1 if summary.sent or summary.wanted else 0
            annotations.save(db, summary)
        return summary


def draft_expiry(store: Store) -> None:
    """An annotation goes when its anomaly passes the retention period, since its link leads nowhere."""
    with store.read() as db:
        expired = annotations.expired(db, 5000)
    if expired:
        with store.write() as db:
            annotations.redraft(db, [_gone(entry) for entry in expired if entry.sent])
            annotations.forget(db, [entry for entry in expired if not entry.sent])


def _drafts(
    db: Connection, watch: Watch, settings: Grafana, found: Sequence[Incident], known: Sequence[Entry]
) -> Iterator[Entry]:
    entries = defaultdict(list)
    for entry in known:
        entries[entry.anomaly].append(entry)

    @cache
    def entity_tags(name: str) -> list[str]:
        own = {} if name == FEED else monitors.entity(db, watch.name, name).tags
        # If there is no room for them all, those that tell entities apart stay.
        first = {key: own[key] for key in (*watch.monitor.entity, watch.monitor.group or "") if key in own}
        return tags.entity_tags(Entity(name, first | own))

    for incident in found:
        verdict = verdicts.by_id(db, incident.verdict) if incident.verdict else None
        status = tag("status", incident.status)
        for member in _annotated(incident):
            own = entries.pop(member.id, [])
            yield from (replace(entry, tags=[MARKER, status], gist=status) for entry in own if entry.drawn)
            ours = next((entry for entry in own if not entry.drawn), None)
            if ours is None and incident.status == "dismissed" and not member.alerted:
                continue  # nobody has seen it in Grafana, and now nobody needs to
            marks = [MARKER, tag("monitor", watch.name), *entity_tags(member.entity)]
            yield _entry(watch, settings, incident, member, verdict, marks, ours)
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
    watch: Watch,
    settings: Grafana,
    incident: Incident,
    member: Anomaly,
    verdict: Verdict | None,
    naming: list[str],
    entry: Entry | None,
) -> Entry:
    entry = entry or Entry(uuid4().hex, watch.name, member.id, due=1)
    detected = bool(member.peak) or member.cause != "deviation"
    own = [
        *([tag("kpi", member.variable)] if member.variable else []),
        *([tags.SEVERITY_TAGS[member.severity]] if detected else []),
        tag("status", incident.status),
    ]
    marks = [*tags.fitting([], naming, tags.LONGEST_LIST - tags.ROOM_TO_TYPE - tags.size(own)), *own]
    others = [
        LARGER if incident.size > 1 else "",
        _opinion(verdict) if verdict else "",
        text.link(settings, "Review", incident.id),
    ]
    # While an anomaly only grows, only its times are sent, which cannot undo a person's edit.
    gist = digest(marks, others, member.open)
    fresh = gist != entry.gist or not entry.sent or not member.open
    span = member if incident.window_start is None else incident
    return replace(
        entry,
        start=span.start,
        end=span.end + watch.monitor.step,
        tags=marks,
        text=text.join([_facts(watch, member), *others]) if fresh else entry.text,
        gist=gist,
        rank=REVIEWED if verdict and verdict.kind != "dismissed" else member.severity,
    )


def _facts(watch: Watch, member: Anomaly) -> str:
    if member.cause == "dead_feed":
        return f"<b>{watch.name}</b>: most of the feed sent nothing."
    name = f"{member.variable} on {member.entity}" if member.variable else member.entity
    if member.cause == "silent":
        facts = "it sent nothing while the others did"
    elif not member.peak:
        facts = "the detector did not find it"
    elif member.observed is None or member.expected is None:
        facts = "unlike its nominal behaviour"
    else:
        unit = watch.monitor.variable(member.variable).unit
        observed, expected = (f"{figure(x, 1e15)} {unit}".strip() for x in (member.observed, member.expected))
        facts = f"mean {observed}{' at first' if member.open else ''}, expected {expected}"
    return f"<b>{text.escape(name)}</b>: {text.escape(facts)}."


def _opinion(verdict: Verdict) -> str:
    reason = f" as {verdict.reason.replace('_', ' ')}" if verdict.reason else ""
    author = f" by {verdict.author}" if verdict.author else ""
    quoted = verdict.rationale[:QUOTED] + "…" * (len(verdict.rationale) > QUOTED)
    said = f"{verdict.kind.capitalize()}{reason}{author}" + (f": {quoted}" if quoted else "")
    return f"<i>{text.escape(said)}</i>"


def _gone(entry: Entry) -> Entry:
    return replace(entry, tags=[], gist="")

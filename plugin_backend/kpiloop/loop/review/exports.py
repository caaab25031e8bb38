"""Verdicts, the labels that follow from them, and incidents, as rows."""

from collections.abc import Iterator

from sqlalchemy import Connection

from kpiloop.domain.impact import impact_text
from kpiloop.domain.thresholds import SEVERITIES
from kpiloop.domain.time import iso
from kpiloop.domain.traces import Traces
from kpiloop.store import incidents, verdicts
from kpiloop.store.database import batches

PLACE = ("entity", "variable", "start", "end")
VERDICT_COLUMNS = (
    *PLACE,
    "monitor",
    "incident",
    "id",
    "kind",
    "reason",
    "author",
    "at",
    "rationale",
    "members",
    "state",
    "contributors",
)
LABEL_COLUMNS = (*PLACE, "label", "monitor", "incident", "kind", "impact_text", "contributors")
INCIDENT_COLUMNS = (
    *PLACE,
    "monitor",
    "incident",
    "group",
    "severity",
    "impact",
    "impact_text",
    "cause",
    "anomalies",
    "open",
    "ending",
    "status",
    "author",
    "rationale",
    "contributors",
)


def _contributors(db: Connection) -> dict[int, str]:
    """By incident, for telemetry."""
    named = {}
    for some in batches([x for _, x in incidents.listed(db) if not x.variable], 500):
        members = {x.id: [one.id for one in x.core] for x in incidents.with_members(db, some)}
        traces = incidents.traces_of(db, [one for ids in members.values() for one in ids])
        for incident, ids in members.items():
            named[incident] = Traces.join([traces[one] for one in ids if one in traces]).contributors()
    return named


def incident_rows(db: Connection) -> Iterator[tuple[object, ...]]:
    """Each with its strongest member, and the verdict that stands."""
    log = {verdict.id: (verdict.author, verdict.rationale) for verdict in verdicts.where(db)}
    named = _contributors(db)
    for monitor, x in incidents.listed(db):
        place = x.entity, x.variable, iso(x.start), iso(x.end), monitor, x.id, x.group
        harm = SEVERITIES[x.severity], round(x.impact, 3), impact_text(x), x.cause, x.size
        yield (
            *place,
            *harm,
            x.open,
            x.ending,
            x.status,
            *log.get(x.verdict or 0, (None, None)),
            named.get(x.id),
        )


def verdict_rows(db: Connection) -> Iterator[tuple[object, ...]]:
    """Every opinion ever given, with its strongest member, and whether it is standing, revised or undone."""
    log, named = verdicts.where(db), _contributors(db)
    opinions = verdicts.opinions_of(log)
    standing = {opinion.incident: opinion.id for opinion in opinions}
    states = {x.id: "standing" if standing[x.incident] == x.id else "revised" for x in opinions}
    for verdict in log:
        if verdict.kind != "undo":
            lead = verdict.frozen[0]
            span = verdict.window or lead
            state = states.get(verdict.id, "undone")
            given = verdict.kind, verdict.reason, verdict.author, iso(verdict.at), verdict.rationale
            place = *lead.series, iso(span.start), iso(span.end)
            ids = verdict.monitor, verdict.incident, verdict.id
            yield *place, *ids, *given, len(verdict.members), state, named.get(verdict.incident)


def label_rows(db: Connection) -> Iterator[tuple[object, ...]]:
    """An interval for each anomaly under a standing verdict: 1 if significant, 0 if dismissed."""
    monitors = {verdict.id: verdict.monitor for verdict in verdicts.where(db)}
    named = _contributors(db)
    for incident in incidents.all_reviewed(db):
        judged = [x for x in incident.core if x.reviewed_end is not None]
        spans = ((member, member if incident.window_start is None else incident) for member in judged)
        rows = {(member.series, span.start, span.end): impact_text(member) for member, span in spans}
        for (series, start, end), cost in rows.items():
            label, monitor = int(incident.status != "dismissed"), monitors[incident.verdict or 0]
            place = *series, iso(start), iso(end)
            yield *place, label, monitor, incident.id, incident.status, cost, named.get(incident.id)

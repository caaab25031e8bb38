"""Incidents and verdicts as reviewers see them."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from kpiloop.domain.anomalies import Anomaly, Incident
from kpiloop.domain.impact import impact_text
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.thresholds import SEVERITIES
from kpiloop.domain.time import format_duration
from kpiloop.domain.traces import Traces
from kpiloop.domain.verdicts import MOST_MEMBERS
from kpiloop.domain.words import counted
from kpiloop.learning.active.similar import similar
from kpiloop.learning.explanations import explain
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.views import Contribution, Detail, Item, Member, NoteView, Similar, VerdictView
from kpiloop.loop.update.examples import RECENT, instances, strongest
from kpiloop.store import incidents, monitors, notes, verdicts
from kpiloop.store.verdicts import Verdict

SHOWN_MEMBERS, SHOWN_CONTRIBUTIONS = 200, 10


def tag_keys(db: Connection, monitor: Monitor) -> list[str]:
    """Files name their tags by their columns, so an entity is asked as well as the config."""
    sample = [key for entity in monitors.all_entities(db, monitor.name, most=1) for key in entity.tags]
    return list(dict.fromkeys([*monitor.entity, *([monitor.group] if monitor.group else []), *sample]))


def _in_words(monitor: Monitor, one: Incident | Anomaly) -> dict[str, str]:
    unit, severity = monitor.variable(one.variable).unit, SEVERITIES[one.severity]
    return {"unit": unit, "severity": severity, "impact_text": impact_text(one)}


def item(db: Connection, monitor: Monitor, incident: Incident, why_asked: str = "") -> Item:
    given = verdicts.by_id(db, incident.verdict) if incident.verdict else None
    return Item.of(
        incident,
        **_in_words(monitor, incident),
        monitor=monitor.name,
        place=_place(monitor, incident),
        members=incident.size,
        member_ids=[member.id for member in strongest(incident)[:MOST_MEMBERS]],
        verdict=given and verdict_view(given),
        why_asked=why_asked,
    )


def _place(monitor: Monitor, incident: Incident) -> str:
    if incident.cause == "dead_feed":
        return monitor.name
    if incident.extent > 1:
        return counted(incident.extent, monitor.group or "entity")
    return incident.group if any(x.entity != incident.entity for x in incident.leading) else incident.entity


def verdict_view(verdict: Verdict, undone: bool = False) -> VerdictView:
    return VerdictView.of(verdict, undone=undone)


def detail(loop: Loop, number: int) -> Detail:
    with loop.store.read() as db:
        name, incident = incidents.get(db, number)
        monitor = loop.monitors[name]
        current = loop.models[name].current(db)
        log = verdicts.of_incident(db, incident.id)
        kept = {entry.id for entry in verdicts.opinions_of(log)}
        why, alike = _plain_reason(monitor, incident), []
        for instance in instances(db, [incident], current.layout):
            why = why or explain(current.model, instance.traces[0], instance.alerted[0])
            others = loop.examples[name].standing(db, current.layout, RECENT)
            for example, similarity in similar(instance, others):
                if given := verdicts.by_id(db, example.verdict):
                    other = item(db, monitor, incidents.get(db, given.incident)[1])
                    alike.append(Similar(item=other, verdict=verdict_view(given), similarity=similarity))
        return Detail(
            item=item(db, monitor, incident),
            members=_members(db, monitor, incident),
            why=why,
            verdicts=[
                verdict_view(entry, entry.id not in kept) for entry in reversed(log) if entry.kind != "undo"
            ],
            similar=alike,
            notes=[NoteView.of(note) for note in notes.of_incidents(db, [incident.id])[incident.id]],
        )


def as_judged(incident: Incident, member: Anomaly) -> Anomaly:
    """With the times that an expert gave its incident, if any. The means are of other times then, and go."""
    if incident.window_start is None or (member.start, member.end) == (incident.start, incident.end):
        return member
    return replace(member, start=incident.start, end=incident.end, expected=None, observed=None)


def _members(db: Connection, monitor: Monitor, incident: Incident) -> list[Member]:
    shown, core = strongest(incident)[:SHOWN_MEMBERS], {member.id for member in incident.core}
    traces = incidents.traces_of(db, [x.id for x in shown]) if monitor.kind == "telemetry" else {}
    tags = {name: x.tags for name, x in monitors.named(db, monitor.name, (x.entity for x in shown)).items()}
    return [
        Member.of(
            x,
            **_in_words(monitor, x),
            core=x.id in core,
            tags=tags.get(x.entity, {}),
            contributions=_contributions(monitor, x, traces.get(x.id)),
        )
        for x in (as_judged(incident, member) for member in shown)
    ]


def _plain_reason(monitor: Monitor, incident: Incident) -> str:
    """For what no model judged."""
    late = format_duration(monitor.late_window or monitor.step)
    if incident.view == "gone":
        return "This anomaly was withdrawn, because of late or corrected samples, planned works or an undo."
    if incident.cause == "dead_feed":
        return f"Most of the feed has sent nothing for over {late}. Check what writes to InfluxDB."
    if incident.cause == "silent":
        return (
            f"It has sent no data for over {late}. It usually reports at this time, and the others still do."
        )
    if incident.cause == "slide":
        return "For three days or more, it was clearly worse than in the weeks before."
    if incident.cause == "chronic":
        return "On most days, it was at least twice as bad as a typical one of the others."
    return "" if incident.peak else "An expert added it: the detector did not find it."


def _contributions(monitor: Monitor, member: Anomaly, trace: Traces | None) -> list[Contribution]:
    if trace is None:
        return []
    inside = (member.start <= trace.times) & (trace.times <= member.end)  # a trace trails on past the end

    def mean(part: str, variable: str) -> float | None:
        value = float(trace.mean(np.where(inside, trace.column(f"{part}:{variable}"), np.nan))[0])
        return value if np.isfinite(value) else None

    return [
        Contribution(
            variable=name,
            unit=monitor.variable(name).unit,
            share=share,
            expected=mean("expected", name),
            observed=mean("observed", name),
        )
        for name, share in trace.contributions()[:SHOWN_CONTRIBUTIONS]
    ]

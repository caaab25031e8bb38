"""From stored incidents and verdicts to the instances and examples that learning takes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from sqlalchemy import Connection

from kpiloop.domain.anomalies import Anomaly, Incident
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.traces import NORMAL, Series, Traces
from kpiloop.domain.verdicts import STILL_OPEN, Example, Instance
from kpiloop.domain.works import under_works
from kpiloop.store import incidents, monitors, verdicts, works
from kpiloop.store.blobs import unpack_traces
from kpiloop.store.verdicts import Verdict

INSTANCE_MEMBERS = 64  # that a verdict learns from
COMPARED_MEMBERS = 8  # that questions and similar incidents go by
RECENT = 300  # examples that order the queue and are offered as similar
CACHED = 3000
EVERY = 2**31 - 1


def strongest(incident: Incident) -> list[Anomaly]:
    """Its core first."""
    core = set(map(id, incident.core))
    return sorted(
        incident.present or incident.members, key=lambda x: (id(x) in core, x.strength), reverse=True
    )


def instances(db: Connection, found: Sequence[Incident], layout: str) -> list[Instance]:
    """Of those incidents that have a trace: missing data has none."""
    members = {incident.id: strongest(incident)[:COMPARED_MEMBERS] for incident in found}
    traces = incidents.traces_of(db, [member.id for some in members.values() for member in some], layout)
    made = []
    for incident in found:
        if traced := [member for member in members[incident.id] if member.id in traces]:
            joined = Traces.join([traces[x.id] for x in traced]) if len(traced) > 1 else traces[traced[0].id]
            made.append(Instance(incident.id, joined, tuple(member.alerted for member in traced)))
    return made


class Examples:
    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor
        # Learning caches its work on each example, so the latest are kept as the same objects.
        self._cache: dict[tuple[int, str], Example | None] = {}

    def standing(self, db: Connection, layout: str, most: int = EVERY) -> list[Example]:
        """From the standing verdicts, oldest first."""
        known, gathered = self._cache, verdicts.standing(db, self.monitor.name, most)
        if missing := [number for number in gathered if (number, layout) not in known]:
            known = known.copy()  # other threads read it
            for verdict, traces, around in verdicts.with_traces(db, missing):
                frozen = traces if verdict.layout == layout else None
                if frozen or gathered[verdict.id] == layout:  # else its evidence is yet to come
                    known[verdict.id, layout] = _example(_with_rationale(db, verdict), frozen, around)
            self._cache = known if len(known) <= CACHED else {x: known[x] for x in sorted(known)[-CACHED:]}
        return self._outside_works(db, [one for number in gathered if (one := known.get((number, layout)))])

    def _outside_works(self, db: Connection, examples: list[Example]) -> list[Example]:
        """Verdicts on what turned out to be planned works teach nothing."""
        if not (planned := works.planned(db, self.monitor, 0)):
            return examples
        leads = [example.instance.traces.series[0] for example in examples]
        entities = monitors.named(db, self.monitor.name, (lead.entity for lead in leads))
        starts = np.array([example.instance.traces.times[0] for example in examples])[:, None]
        owners, variables = [entities[x.entity] for x in leads], [x.variable for x in leads]
        muted = under_works(planned, owners, starts, self.monitor.step, variables)
        return list(compress(examples, ~muted[:, 0]))


def _with_rationale(db: Connection, verdict: Verdict) -> Verdict:
    """An answer to "Still a problem?" does not withdraw the reason that was given before."""
    if verdict.asked != STILL_OPEN or verdict.rationale or verdict.kind == "dismissed":
        return verdict
    earlier = [
        x.rationale
        for x in verdicts.opinions_of(verdicts.of_incident(db, verdict.incident))
        if x.rationale and x.kind != "dismissed"
    ]
    return replace(verdict, rationale=earlier[-1]) if earlier else verdict


def _example(verdict: Verdict, frozen: bytes | None, gathered: bytes | None) -> Example | None:
    if verdict.kind == "undo":
        return None
    if frozen:
        traces = unpack_traces(frozen)
    elif gathered:
        traces = _within(unpack_traces(gathered), verdict)
    else:
        return None
    if not len(traces):
        return None
    alerted = {member.series for member in verdict.frozen if member.alerted}
    instance = Instance(verdict.incident, traces, tuple(series in alerted for series in traces.series))
    facts = verdict.window, verdict.reason, verdict.rationale, verdict.author, verdict.asked
    return Example(verdict.id, verdict.kind, verdict.at, instance, *facts)


def _within(around: Traces, verdict: Verdict) -> Traces:
    """What was judged, where no detector of this layout left a trace of it."""
    window = verdict.window
    if verdict.kind == "added" and window:
        return around.keep((window.start <= around.times) & (around.times <= window.end))
    inside = np.zeros(len(around.times), bool)
    for member in verdict.frozen:
        for series in {member.series, Series(member.entity, "")}.intersection(around.series):
            own = around.owner == around.series.index(series)
            inside |= own & (member.start <= around.times) & (around.times <= member.end)
    active = inside & (around.column("level") != NORMAL)
    return around.keep(active if active.any() else inside)

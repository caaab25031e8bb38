"""Taking verdicts. Each is on disk before it is acknowledged, and needs nothing but the store."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from uuid import uuid4

from sqlalchemy import Connection

from kpiloop import detectors
from kpiloop.domain.anomalies import FEED, Anomaly, Incident, switch_off
from kpiloop.domain.errors import InvalidInput, NotFound
from kpiloop.domain.grouping import regroup
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, LATEST, MINUTE, iso
from kpiloop.domain.traces import Traces
from kpiloop.domain.verdicts import MOST_MEMBERS, Opinion, Window
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.detect.scorer import Scorer
from kpiloop.loop.monitors import Loop
from kpiloop.loop.update.examples import INSTANCE_MEMBERS, strongest
from kpiloop.store import incidents, monitors, rescoring, verdicts
from kpiloop.store.blobs import pack_traces
from kpiloop.store.verdicts import Frozen, Verdict, opinions_of

# An anomaly grows while its form is open, so an end only this much earlier does not say that it is over.
EDITING = 15 * MINUTE


def record(loop: Loop, opinions: Sequence[Opinion], author: str) -> list[Verdict]:
    """All of them or none."""
    with loop.store.write() as db:
        return [record_in(db, loop, opinion, author) for opinion in opinions]


def record_in(db: Connection, loop: Loop, opinion: Opinion, author: str) -> Verdict:
    if known := verdicts.by_key(db, opinion.key):
        if not _is_repeat(db, opinion, known):
            raise InvalidInput(f"the key {opinion.key!r} already belongs to another verdict; send a new key")
        return known
    if opinion.incident is None:
        monitor = loop.monitors[opinion.monitor or ""]
        incident, window = _added(db, loop.scorers[monitor.name], opinion)
    else:
        name, incident = incidents.get(db, opinion.incident)
        monitor = loop.monitors[name]
        window = _window(db, loop.scorers[name], incident, opinion)
        incident = _split_off(db, monitor, incident, opinion.members or _seen(db, incident, opinion))
    if not incident.present:
        # Rescoring withdrew what the expert was looking at. The verdict brings it back.
        for member in incident.members:
            member.withdrawn = False
    incident.summarise()
    members, layout = strongest(incident), loop.models[monitor.name].current(db).layout
    core = members[: min(len(incident.core), INSTANCE_MEMBERS)]  # bystanders teach nothing
    traces = incidents.traces_of(db, [member.id for member in core], layout)
    verdict = Verdict(
        opinion.key,
        monitor.name,
        incident.id,
        opinion.kind,
        author,
        loop.clock(),
        opinion.reason,
        window.start if window else None,
        window.end if window else None,
        opinion.rationale.strip(),
        loop.questions[monitor.name].strategy_of(db, incident.id),
        incident.alerted,
        layout,
        [
            list(Frozen(*(getattr(member, name) for name in Frozen._fields)))
            for member in members[:MOST_MEMBERS]
        ],
    )
    shown = [traces[member.id] for member in members if member.id in traces]
    number = verdicts.append(db, verdict, pack_traces(Traces.join(shown)) if shown else None)
    for member in members:
        member.reviewed_end, member.reviewed_peak = member.end, member.peak
    _apply_log(db, monitor, incident, loop.clock())
    if verdict.kind != "dismissed" and detectors.keeps_learning(monitor):
        _rescore(db, verdict, revise=False)  # what is real is no part of the baseline
    return replace(verdict, id=number)


def _is_repeat(db: Connection, opinion: Opinion, known: Verdict) -> bool:
    if opinion.kind != known.kind or opinion.incident is None:
        return opinion.kind == known.kind and opinion.entity == known.frozen[0].entity
    if opinion.incident == known.incident:
        return True
    if named := {*opinion.members, *opinion.shown}:
        return any(member.id in named for member in known.frozen)
    return incidents.summary(db, opinion.incident).merged_into is not None


def _seen(db: Connection, incident: Incident, opinion: Opinion) -> list[int]:
    """The members that a dismissal covers, if alerts have joined that its expert never saw."""
    if opinion.kind != "dismissed" or len(opinion.shown) == MOST_MEMBERS:
        return []
    if opinion.shown:
        shown = set(opinion.shown)
    elif opinion.incident and opinion.incident != incident.id:
        former = incidents.summary(db, opinion.incident)  # merged since, and known now only by its lead
        shown = {
            x.id
            for x in incident.members
            if x.series == (former.entity, former.variable) and x.start <= former.reach
        }
    else:
        return []
    if not any(member.alerted and member.id not in shown for member in incident.members):
        return []
    if not any(member.id in shown for member in incident.members):
        incident.members += incidents.revived(db, [opinion.incident or 0, incident.id], list(shown))
    if seen := [member.id for member in incident.members if member.id in shown]:
        return seen
    raise InvalidInput(f"the incident {incident.id} has changed since it was shown; look at it again")


def undo(loop: Loop, number: int, author: str) -> Verdict:
    """The opinion before it stands again. Undoing twice is harmless."""
    with loop.store.write() as db:
        verdict = verdicts.by_id(db, number)
        if verdict is None or verdict.kind == "undo":
            raise NotFound(f"there is no verdict {number}")
        if verdict in opinions_of(verdicts.of_incident(db, verdict.incident)):
            entry = Verdict(
                uuid4().hex, verdict.monitor, verdict.incident, "undo", author, loop.clock(), undoes=number
            )
            verdicts.append(db, entry)
            monitor, (_, incident) = loop.monitors[verdict.monitor], incidents.get(db, verdict.incident)
            _apply_log(db, monitor, incident, loop.clock())
            if incident.verdict is None:
                _rejoin(db, monitor, incident, loop.clock())
            _rescore(db, verdict, revise=True)
        return verdict


def _rescore(db: Connection, verdict: Verdict, revise: bool) -> None:
    members = [member for member in verdict.frozen if member.entity != FEED]
    since = min([verdict.start or LATEST, *(member.start for member in members)])
    rescoring.request(db, verdict.monitor, (member.entity for member in members), since, revise)


def _rejoin(db: Connection, monitor: Monitor, part: Incident, now: int) -> None:
    """With no verdict left, members go back where they came from, and incidents that overlap are one."""
    log = verdicts.of_incident(db, part.id)
    origins = {x.id: x.incident for entry in reversed(log) for x in entry.frozen if x.incident != part.id}
    for origin in set(origins.values()):
        with suppress(NotFound):  # it has expired, or the member was only ever added
            _, whole = incidents.get(db, origin)
            back = [member for member in part.present if origins.get(member.id) == origin]
            if whole.muted:  # a dismissal covers no alert that its expert never saw
                seen = {x.id for x in opinions_of(verdicts.of_incident(db, whole.id))[-1].frozen}
                back = [member for member in back if member.id in seen or not member.alerted]
            if whole.id != part.id and back:
                whole.members += back
                part.members = [member for member in part.members if member not in back]
                part.merged_into = None if part.present else whole.id
                _apply_log(db, monitor, whole, now)
    _save(db, monitor, [part])
    near = incidents.recent(db, monitor.name, [part.group], part.start, part.end)
    groups = monitors.groups(db, monitor.name, (x.entity for one in near for x in one.members))
    merged = regroup(near, groups)
    for absorbed, keeper in merged:
        absorbed.merged_into = keeper.id
    _save(db, monitor, [incident for pair in merged for incident in pair])


def _save(db: Connection, monitor: Monitor, changed: Sequence[Incident]) -> None:
    for incident in changed:
        offset = incident.reach - incident.seen
        incident.summarise()
        incident.seen = incident.reach - offset
    incidents.save(db, monitor.name, list({incident.id: incident for incident in changed}.values()), [])


def _apply_log(db: Connection, monitor: Monitor, incident: Incident, now: int) -> None:
    """Make the incident follow its log: the latest opinion stands."""
    opinions = opinions_of(verdicts.of_incident(db, incident.id))
    incident.disputed, timed = False, None
    for before, opinion in zip([None, *opinions], opinions, strict=False):
        differs = before is not None and (before.kind == "dismissed") != (opinion.kind == "dismissed")
        differs &= opinion.reason != "new_normal"  # that agrees that the change was real
        # The answer to a dispute ends it, whichever way it goes.
        incident.disputed = bool(
            before and differs and before.author != opinion.author and not incident.disputed
        )
        timed = {"modified": opinion, "added": opinion, "confirmed": timed}.get(opinion.kind)
    latest = opinions[-1] if opinions else None
    incident.status = latest.kind if latest and latest.kind != "undo" else "unreviewed"
    incident.verdict = latest.id if latest else None
    incident.window_start, incident.window_end = (timed.start, timed.end) if timed else (None, None)
    incident.reset_at = latest.at if latest and latest.reason == "new_normal" else None
    incident.muted = incident.status == "dismissed"
    # Times that end before the detection does say that it is over. An addition silences no alert, though.
    if timed and (timed.kind == "modified" or not timed.alerted):
        detected = max(member.end for member in timed.frozen if member.alerted == timed.alerted)
        incident.muted = (timed.end or 0) < detected - max(EDITING, monitor.step)
    silenced = switch_off(incident.members if incident.muted else [])
    frozen = {member.id: member for member in latest.frozen} if latest else {}
    for member in incident.members:
        if seen := frozen.get(member.id):
            member.reviewed_end = seen.end
            member.reviewed_peak = member.peak if seen.peak is None else seen.peak
        elif len(frozen) < MOST_MEMBERS:
            member.reviewed_end = member.reviewed_peak = None
        if latest is None:
            member.withdrawn |= member.cause == "deviation" and not member.peak  # it was only ever added
    incident.summarise()
    incidents.save(db, monitor.name, [incident], incident.members)
    incidents.log(db, monitor.name, now, silenced)


def _split_off(db: Connection, monitor: Monitor, incident: Incident, ids: Sequence[int]) -> Incident:
    """Members that are judged apart become an incident of their own."""
    if unknown := set(ids) - {member.id for member in incident.members}:
        raise InvalidInput(f"the anomaly {min(unknown)} is not in the incident {incident.id}")
    if not ids or len(set(ids)) == len(incident.members):
        return incident
    apart = [member for member in incident.members if member.id in set(ids)]
    return _split(db, monitor, incident.group, [incident], apart, incident.reach - incident.seen)


def _split(
    db: Connection,
    monitor: Monitor,
    group: str,
    sources: Sequence[Incident],
    members: list[Anomaly],
    offset: int,
) -> Incident:
    new, moved = Incident(group, members=members), {member.id for member in members}
    incidents.name(db, [new], members)
    for incident in sources:
        incident.members = [member for member in incident.members if member.id not in moved]
        incident.merged_into = None if incident.members else new.id
    for incident in (*sources, new):
        incident.summarise()
        incident.seen = incident.reach - offset
    incidents.save(db, monitor.name, sources, [])  # the members move when the verdict has frozen them
    return new


def _added(db: Connection, scorer: Scorer, opinion: Opinion) -> tuple[Incident, Window | None]:
    """Unreviewed anomalies in the window become its members, so that nobody is asked about them again."""
    row, variable = monitors.entity(db, scorer.name, opinion.entity or ""), opinion.variable or ""
    if scorer.monitor.kind == "telemetry":
        variable = ""
    else:
        monitors.check_variable(db, scorer.name, variable)
    assert opinion.window
    feed, group = scorer.feed_of(row.feed), row.group
    window = _on_grid(scorer, feed, opinion.window)

    def inside(one: Anomaly) -> bool:
        overlaps = one.start <= window.end and window.start <= one.end
        return overlaps and one.series == (row.name, variable) and one.cause == "deviation"

    recent = incidents.recent(db, scorer.name, [group], window.start, window.end)
    sources = [incident for incident in recent if not incident.verdict and any(map(inside, incident.members))]
    members = [member for incident in sources for member in incident.members if inside(member)]
    missed = Anomaly(
        row.name, variable, "deviation", window.start, window.end, 0, 0, None, None, False, False
    )
    return _split(db, scorer.monitor, group, sources, members or [missed], feed.offset), window


def _window(db: Connection, scorer: Scorer, incident: Incident, opinion: Opinion) -> Window | None:
    if opinion.window is None:
        return None
    if opinion.window.start > incident.end + DAY or opinion.window.end < incident.start - DAY:
        raise InvalidInput(
            f"window: it is over a day from the incident, {iso(incident.start)} to {iso(incident.end)}"
        )
    feed = monitors.entity(db, scorer.name, incident.entity).feed if incident.cause != "dead_feed" else ""
    return _on_grid(scorer, scorer.feed_of(feed), opinion.window)


def _on_grid(scorer: Scorer, feed: Feed, window: Window) -> Window:
    """The samples that lie in the window, or the one whose period holds it."""
    now, step = scorer.clock() + feed.offset, scorer.monitor.step
    if window.start > now:
        raise InvalidInput(f"window: it starts at {iso(window.start)}, which is in the future")
    end = max(feed.floor(scorer.monitor, min(window.end, now)), 0)
    return Window(start=min(feed.floor(scorer.monitor, window.start + step - 1), end), end=end)

"""Planned works from the panel or from an annotation."""

from sqlalchemy import Connection

from kpiloop.domain.anomalies import switch_off
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Entity
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY
from kpiloop.domain.works import Works, under_works
from kpiloop.loop.review.views import WorksView
from kpiloop.store import incidents, monitors, rescoring, works
from kpiloop.store.database import batches

LISTED_FOR, LATEST_LISTED = 30 * DAY, 100


def plan(db: Connection, monitor: Monitor, key: str, planned: Works, now: int) -> WorksView:
    """Unreviewed anomalies that began during the works are withdrawn: they were explained after all."""
    covered = _covered(db, monitor.name, planned)
    if planned.tags and not covered:
        wanted = ", ".join(f"{tag}:{value}" for tag, value in planned.tags.items())
        raise InvalidInput(f"tags: no entity of {monitor.name} has {wanted}")
    if planned.variable:
        monitors.check_variable(db, monitor.name, planned.variable)
    if revised := works.by_key(db, key):
        _rescore(db, monitor.name, revised, now)
    number = works.add(db, monitor.name, key, planned)
    _rescore(db, monitor.name, planned, now)
    step = monitor.step
    for groups in batches(sorted({monitor.group_of(entity) for entity in covered.values()})):
        changed, explained = [], []
        for incident in incidents.recent(db, monitor.name, groups, planned.start - step, planned.end):
            inside = [
                x
                for x in incident.members
                if x.entity in covered
                and under_works([planned], [covered[x.entity]], [x.start, x.end], step, [x.variable]).all()
            ]
            if inside and not incident.verdict:
                incidents.log(db, monitor.name, now, switch_off(inside))
                for member in inside:
                    member.withdrawn, member.open, member.ending = True, False, "muted"
                incident.summarise()
                changed.append(incident)
                explained += inside
        incidents.save(db, monitor.name, changed, explained)
    return WorksView.of(planned, id=number, monitor=monitor.name)


def cancel(db: Connection, number: int, now: int) -> None:
    """What they muted is scored again, and the anomalies that they withdrew come back under their ids."""
    _rescore(db, *works.cancel(db, number), now)


def _rescore(db: Connection, monitor: str, changed: Works, now: int) -> None:
    if changed.start < now:
        rescoring.request(db, monitor, _covered(db, monitor, changed), changed.start)


def _covered(db: Connection, monitor: str, planned: Works) -> dict[str, Entity]:
    return {x.name: x for x in monitors.all_entities(db, monitor) if planned.cover(x, planned.variable)}


def listed(db: Connection, monitor: Monitor, now: int) -> list[WorksView]:
    """Those to come, those that ended lately, and the last that were entered, whatever their dates."""
    every = works.planned(db, monitor, 0)
    latest = sorted(one.id for one in every if one.id)[-LATEST_LISTED:]
    planned = [one for one in every if one.end > now - LISTED_FOR or one.id in latest]
    planned.sort(key=lambda one: -one.end)
    return [WorksView.of(one, monitor=monitor.name) for one in planned]

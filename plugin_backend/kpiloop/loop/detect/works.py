"""Planned works from the panel or from an annotation."""

from sqlalchemy import Connection

from kpiloop.domain.anomalies import Works, silence
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import DAY
from kpiloop.loop.review.views import WorksView
from kpiloop.loop.watch import Watch
from kpiloop.store import incidents, monitors
from kpiloop.store.database import batches

LISTED_FOR = 30 * DAY


def plan(db: Connection, watch: Watch, key: str, works: Works) -> WorksView:
    """Unreviewed anomalies that began during the works are withdrawn: they were explained after all."""
    covered = [entity for entity in monitors.all_entities(db, watch.name) if works.cover(entity)]
    if works.tags and not covered:
        wanted = ", ".join(f"{tag}:{value}" for tag, value in works.tags.items())
        raise InvalidInput(f"tags: no entity of {watch.name} has {wanted}")
    number = monitors.add_works(db, watch.name, key, works)
    names, step = {entity.name for entity in covered}, watch.monitor.step
    for groups in batches(sorted({watch.monitor.group_of(entity) for entity in covered})):
        changed, explained = [], []
        for incident in incidents.recent(db, watch.name, groups, works.start - step, works.end):
            inside = [
                x
                for x in incident.members
                if x.entity in names and works.start - step < x.start <= x.end < works.end
            ]
            if inside and not incident.verdict:
                incidents.log(db, watch.name, watch.clock(), silence(inside))
                for member in inside:
                    member.withdrawn, member.open = True, False
                incident.summarise()
                changed.append(incident)
                explained += inside
        incidents.save(db, watch.name, changed, explained)
    return WorksView.model_validate(vars(works) | {"id": number, "monitor": watch.name})


def listed(watch: Watch) -> list[WorksView]:
    with watch.store.read() as db:
        planned = watch.works(db, watch.clock() - LISTED_FOR)
    return [WorksView.model_validate(vars(works) | {"monitor": watch.name}) for works in planned]

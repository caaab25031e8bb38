"""What the verdicts have taught, and what else a dismissal might be meant for."""

from kpiloop.learning import explanations
from kpiloop.learning.active.similar import similarity
from kpiloop.loop.monitors import Loop
from kpiloop.loop.review.details import item, verdict_view
from kpiloop.loop.review.views import Item, LearntView
from kpiloop.loop.update.examples import instances
from kpiloop.store import incidents, listing, verdicts

MOST_LISTED, MOST_COMPARED = 500, 300


def learnt(loop: Loop, name: str) -> list[LearntView]:
    """By the model version in force, the latest first."""
    with loop.store.read() as db:
        found = explanations.learnt(loop.models[name].current(db).model)[:MOST_LISTED]
        given = verdicts.by_ids(db, sorted({number for one in found for number in one.verdicts}))
        undone = verdicts.undone(db, name)
    views = {verdict.id: verdict_view(verdict, verdict.id in undone) for verdict in given}
    return [LearntView.of(one, verdicts=[views[x] for x in reversed(one.verdicts)]) for one in found]


def like(loop: Loop, number: int) -> list[Item]:
    """The alerts that wait for review and resemble this incident, the most alike first."""
    with loop.store.read() as db:
        name, incident = incidents.get(db, number)
        layout = loop.models[name].current(db).layout
        newest = listing.unreviewed(db, name, "queue", 0, 0, MOST_COMPARED)
        waiting = {one.id: one for one in incidents.with_members(db, newest) if one.id != incident.id}
        alike = {
            other.incident: degree
            for own in instances(db, [incident], layout)
            for other in instances(db, list(waiting.values()), layout)
            if (degree := similarity(own, other))
        }
        return [item(db, loop.monitors[name], waiting[x]) for x in sorted(alike, key=lambda x: -alike[x])]

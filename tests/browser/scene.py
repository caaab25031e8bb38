"""What the browser tests review, and the shift that they work in each host."""

from playwright.sync_api import expect

from kpiloop.domain.time import HOUR
from kpiloop.store import verdicts
from kpiloop.store.verdicts import opinions_of


def with_incidents(network):
    """Site s0 is down for three hours, and c3, c6 and c9 each have a surge."""
    cells = network(cells=12, variables={"traffic": {"unit": "GB"}, "users": {}, "drops": {}})
    cells.scale(0.05, slice(0, 3), range(1, 4))
    for cell, kpi in (3, "traffic"), (6, "users"), (9, "drops"):
        cells.scale(3, cell, range(2, 5), kpi)
    return cells.run(12, each=6)


def standing(cells):
    """The opinions that were not undone, oldest first."""
    with cells.store.read() as db:
        log = [entry for one in cells.incidents() for entry in verdicts.of_incident(db, one.id)]
    return sorted(opinions_of(log), key=lambda verdict: verdict.id)


def judged(cells):
    names = {one.id: one.entity for one in cells.incidents()}
    return [(names[verdict.incident], verdict.kind) for verdict in standing(cells)]


def give_all_four(reviewer, cells, author):
    surge = next(one for one in cells.alerts() if one.entity == "c9")

    reviewer.open("c3")
    reviewer.field("Rationale").fill("traffic rises; a concert")
    expect(reviewer.view.get_by_role("note")).to_contain_text("Comment: a concert")
    reviewer.button("Confirm").click()

    reviewer.open("c6")
    reviewer.press("2")

    reviewer.open("c9")
    reviewer.press("3")
    reviewer.drag(reviewer.view.get_by_test_id("window").locator("[data-edge=start]"), 0.5, -6)
    reviewer.button("Save times").click()

    reviewer.button("Add").click()
    reviewer.choose("Entity", "c10")
    reviewer.choose("KPI", "users")
    reviewer.drag(reviewer.view.get_by_test_id("window"), 0.4, 0.5)
    reviewer.button("Save anomaly").click()
    reviewer.saved("Added")

    assert judged(cells) == [("c3", "confirmed"), ("c6", "dismissed"), ("c9", "modified"), ("c10", "added")]
    confirmed, _, modified, added = given = standing(cells)
    assert {verdict.author for verdict in given} == {author}
    assert confirmed.rationale == "traffic rises; a concert"
    assert modified.start < surge.start
    assert modified.end == surge.end
    assert added.end - added.start > 2 * HOUR

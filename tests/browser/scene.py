"""What the browser tests review, and the shift that they work in each host."""

import re

from playwright.sync_api import expect

from kpiloop.domain.time import HOUR
from kpiloop.store import verdicts
from kpiloop.store.verdicts import opinions_of
from tests.waiting import eventually


def with_incidents(network):
    """Site s0 is down for three hours, and c3, c6 and c9 each have a surge."""
    cells = network(cells=12, variables={"traffic": {"unit": "GB"}, "users": {}, "drops": {}})
    cells.scale(0.02, slice(0, 3), range(1, 4))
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
    reviewer.saved("Modified")

    with reviewer.page.expect_request("**/chart?*entity=c10*variable=users*") as request:
        reviewer.button("Add").click()
        reviewer.choose("Entity", "c10")
        reviewer.choose("KPI", "users")
    # Add opens on the time that was on screen, and not on the last week.
    assert int(re.search(r"start=(\d+)", request.value.url)[1]) >= surge.start - 50 * HOUR
    reviewer.drag(reviewer.view.get_by_test_id("window"), 0.2, 0.5)
    reviewer.button("Save anomaly").click()
    reviewer.saved("Added")

    assert judged(cells) == [("c3", "confirmed"), ("c6", "dismissed"), ("c9", "modified"), ("c10", "added")]
    confirmed, _, modified, added = given = standing(cells)
    assert {verdict.author for verdict in given} == {author}
    assert confirmed.rationale == "traffic rises; a concert"
    assert modified.start < surge.start
    assert modified.end == surge.end
    assert added.end - added.start > 2 * HOUR


def break_c11(cells):
    """An incident that is still open."""
    cells.scale(0.02, 11, range(60))
    cells.run(4, each=4)
    return next(one for one in cells.alerts() if one.entity == "c11")


def hand_over(reviewer, cells, author):
    """From a fresh view, with c11 broken: see what is open and why, hand it on, find another, and mute it."""
    page, view = reviewer.page, reviewer.view
    expect(reviewer.tab("Open now")).to_have_attribute("aria-selected", "true")
    expect(view).to_contain_text("fell to almost zero on c11 only; on its 2 neighbours it was mostly normal.")
    for region, plots in ("Also on c11", 2), ("on its neighbours", 2):
        expect(view.get_by_role("region", name=region).locator("canvas")).to_have_count(plots)
    reviewer.press("1")
    expect(reviewer.rows).to_have_text([re.compile(f"Confirmed by {author}")])

    reviewer.button("Add a note or ticket link").click()
    page.keyboard.insert_text("<i>sent</i> https://tickets.test/7")
    page.keyboard.press("Enter")
    expect(view.get_by_role("link")).to_have_attribute("href", "https://tickets.test/7")
    reviewer.button("Copy as text").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert re.search(
        r"Where: c11 .*\nSince: 2026-06-2\d \d\d:00 \w+/\w+, for 4 h, still open\nImpact: ", copied
    )
    assert f"Note from {author}: <i>sent</i>" in copied
    assert copied.endswith(f"?incident={cells.firing()[0].id}")

    reviewer.go("Summary")
    expect(view.get_by_role("table", name="Week by week")).to_be_visible()
    view.get_by_role("row", name="c6").press("Enter")
    expect(reviewer.heading).to_have_text("c6 · users")
    reviewer.press("/")
    page.keyboard.insert_text("s0")
    expect(reviewer.rows).to_have_text([re.compile("s0.*Recovered")])
    page.reload()  # the view is in the URL
    expect(view).to_contain_text("fell to almost zero on all 3 cells of s0 at Jun 22")
    expect(reviewer.rows).to_have_count(1)
    reviewer.choose("Any KPI", "drops")
    expect(page).to_have_url(re.compile("kpi=drops"))

    reviewer.button("Mute until a date").click()
    reviewer.button("Mute").click()
    reviewer.button("1 mute").click()
    expect(view.get_by_role("row", name="In progress")).to_contain_text(
        re.compile(r"\w+ on cell c\d, site s0")
    )


def answer_again(reviewer, url, cells, author):
    """c11 was confirmed by a tag yesterday, and is still down."""
    view, down = reviewer.view, break_c11(cells)
    cells.give("confirmed", down, author="")
    cells.run(24, each=24)
    reviewer.page.goto(url)
    reviewer.go("Queue")
    reviewer.open("c11")
    expect(reviewer.rows.filter(has_text="c11")).to_contain_text("Still a problem?")
    expect(view).to_contain_text("Still a problem? It has stayed open")
    reviewer.press("6")
    reviewer.saved("New normal")
    assert [(x.ending, x.disputed) for x in cells.alerts() if x.id == down.id] == [("new_normal", False)]

    reviewer.press("0")
    reviewer.button("It ended at…").click()
    reviewer.field("End").fill(reviewer.field("Start").input_value())
    reviewer.button("Save times").click()
    reviewer.saved("Modified")
    assert not any(x.open for x in cells.alerts() if x.id == down.id)

    reviewer.go("Reviewed")
    given = view.get_by_role("region", name="Verdicts")
    expect(given).to_contain_text(re.compile(f"{author}.*By annotation tag"))
    given.get_by_role("button", name="Undo").last.click()
    eventually(lambda: [verdict.author for verdict in standing(cells)] == [author])


def teach_and_take_back(reviewer, url, cells):
    page, view, before = reviewer.page, reviewer.view, len(standing(cells))
    for day in range(2):
        cells.scale(3, 3, range(14 + 24 * day, 17 + 24 * day), "traffic")
    cells.run(48, each=48)
    page.goto(url)
    reviewer.go("Queue")
    reviewer.rows.filter(has_text="c3").first.get_by_role("button").click()
    expect(reviewer.heading).to_contain_text("c3")
    reviewer.press("2")
    view.get_by_role("button", name=re.compile(r"Show \d like it")).click()
    expect(reviewer.rows.filter(has_not_text="traffic")).to_have_count(0)
    offered = reviewer.rows.count()
    assert len(standing(cells)) == before + 1
    reviewer.press("2")
    reviewer.saved("Dismissed: ")
    assert len(standing(cells)) == before + 1 + offered

    reviewer.go("Learning")
    reviewer.button("Update now").click()
    learnt = view.get_by_role("row", name="rises of traffic at c3")
    learnt.get_by_role("button", name="Verdicts").click()
    expect(learnt.get_by_role("button", name="Dismissed by").first).to_be_visible()
    learnt.get_by_role("button", name="Take back").click()
    page.get_by_role("dialog").get_by_role("button", name="Take back").click()
    expect(learnt).to_have_count(0)
    assert "c3" not in dict(judged(cells))

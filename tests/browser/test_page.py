"""The backend's own page."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from kpiloop.domain.time import HOUR
from tests.browser.driver import TOKEN, serving
from tests.browser.scene import (
    answer_again,
    break_c11,
    give_all_four,
    hand_over,
    judged,
    standing,
    teach_and_take_back,
)
from tests.waiting import eventually


@pytest.fixture
def link(reviewer, backend):
    """The page must raise no error, lack no file, and ask nothing of any other address."""
    faults = []
    watchers = {
        "pageerror": lambda error: faults.append(error),
        "request": lambda request: request.url.startswith(backend) or faults.append(request.url),
        "response": lambda reply: reply.status == 404 and faults.append(reply.url),
    }
    for event, watcher in watchers.items():
        reviewer.page.on(event, watcher)
    yield f"{backend}/#token={TOKEN}"
    for event, watcher in watchers.items():
        reviewer.page.remove_listener(event, watcher)
    assert faults == []


@pytest.fixture
def page(reviewer, link):
    reviewer.page.goto(link)
    return reviewer.page


def test_all_four_verdicts_reach_the_store(page, reviewer, cells):
    give_all_four(reviewer, cells, "local")
    assert TOKEN not in page.url


def test_a_shift_is_handed_over(link, reviewer, cells):
    break_c11(cells)
    reviewer.page.goto(link)
    hand_over(reviewer, cells, "local")
    expect(reviewer.view).to_contain_text("Times: Europe/Madrid")

    reviewer.page.set_viewport_size({"width": 375, "height": 700})
    reviewer.go("Queue")
    reviewer.button("Confirm").click()
    reviewer.saved("Confirmed")
    assert reviewer.view.evaluate("view => view.scrollWidth <= view.clientWidth")


def test_the_keys_judge_the_ticked_rows_and_a_refused_stale_or_discarded_verdict_does_not_land(
    page, reviewer, cells
):
    reviewer.open("c9")
    reviewer.field("Rationale").fill("a concert")
    reviewer.go("Status")
    reviewer.go("Queue")
    reviewer.tick("c3", "c6")
    reviewer.press("2")
    reviewer.saved("Dismissed: 2 incidents")
    assert sorted(judged(cells)) == [("c3", "dismissed"), ("c6", "dismissed")]
    assert {verdict.rationale for verdict in standing(cells)} == {"a concert"}

    reviewer.press("0")
    expect(reviewer.view.get_by_text("Undone")).to_be_visible()
    assert judged(cells) == []
    expect(reviewer.rows.filter(has_text="c6")).to_have_count(1)

    reviewer.open("c3")
    reviewer.field("Rationale").fill("a concert")
    reviewer.button("Modify").click()
    for edge in ("Start", "End"):
        reviewer.field(edge).fill("2026-06-10 12:00")
    reviewer.button("Save times").click()
    expect(reviewer.alert).to_contain_text("over a day from the incident")
    expect(reviewer.field("Rationale")).to_have_value("a concert")
    reviewer.button("Cancel").click()

    cells.give("confirmed", next(x for x in cells.alerts() if x.entity == "c3"), author="day shift")
    reviewer.press("2")
    expect(reviewer.alert).to_contain_text("day shift has confirmed this incident")
    assert judged(cells) == [("c3", "confirmed")]
    reviewer.button("Save mine anyway").click()
    reviewer.saved("Dismissed")
    assert standing(cells)[-1].rationale == "a concert"

    page.route("**/v1/verdicts", lambda route: route.fulfill(response=route.fetch(), status=502), times=1)
    reviewer.open("c6")
    reviewer.press("1")
    reviewer.button("Discard").click()
    expect(reviewer.alert).to_have_count(0)
    assert [name for name, _ in judged(cells)] == ["c3", "c3"]


def test_a_verdict_waits_for_its_own_store_while_another_is_served(reviewer, cells, network, port):
    other = network(cells=3).run()
    other.scale(3, 1, range(1, 4), "users")
    other.run(6, each=6)
    with serving(cells.loop, port=port) as url:
        reviewer.page.goto(f"{url}/#token={TOKEN}")
        reviewer.open("s0")
    with serving(other.loop, port=port):
        reviewer.press("1")
        expect(reviewer.heading).to_have_text("c1 · users")
        expect(reviewer.view).to_contain_text("unsent verdicts for other data")
    with serving(cells.loop, port=port):
        reviewer.page.goto(f"{url}/#token={TOKEN}")
        expect(reviewer.rows).to_have_count(3)
        eventually(lambda: judged(cells))
    assert judged(other) == []


def test_verdicts_outlive_a_lost_reply_and_a_reload_and_count_once(page, reviewer, cells):
    status = 502  # in place of the backend's own
    page.route("**/v1/verdicts", lambda route: route.fulfill(response=route.fetch(), status=status))
    for name, key in ("c3", "1"), ("c6", "6"):
        reviewer.open(name)
        reviewer.press(key)
    expect(reviewer.alert).to_contain_text("2 verdicts not saved yet")

    page.reload()
    expect(reviewer.alert).to_contain_text("2 verdicts not saved yet")
    assert judged(cells) == [("c3", "confirmed")]

    status = None
    reviewer.go("Reviewed")
    expect(reviewer.rows).to_have_count(2)
    expect(reviewer.alert).to_have_count(0)
    assert judged(cells) == [("c3", "confirmed"), ("c6", "dismissed")]
    assert standing(cells)[1].reason == "new_normal"


def test_typed_times_are_in_the_browsers_zone_and_a_rationale_that_is_added_later_stays_text(
    page, reviewer, cells
):
    outage = next(one for one in cells.alerts() if one.group == "s0")
    reviewer.open("s0")
    reviewer.view.get_by_role("button", name="History and details").click()
    reviewer.view.get_by_role("row", name="c1 traffic").locator("label").click()
    reviewer.button("Modify").click()
    expect(reviewer.field("Start")).to_have_value("2026-06-22 13:00")
    reviewer.field("Start").fill("2026-06-22 1")
    expect(reviewer.button("Save times")).to_be_disabled()
    reviewer.field("Start").fill("2026-06-22 12:00")
    reviewer.button("Save times").click()
    reviewer.saved("Modified: 1 anomaly of s0")

    [verdict] = standing(cells)
    assert (verdict.start, len(verdict.frozen)) == (outage.start - HOUR, 1)
    expect(reviewer.view.get_by_role("table", name="Anomalies").locator("tbody tr")).to_have_count(8)

    markup = '<img src="x"> & "Ж"'
    reviewer.open("c3")
    reviewer.press("1")
    reviewer.button("Say why").click()
    expect(reviewer.field("Rationale")).to_be_focused()
    reviewer.field("Rationale").fill(f"; {markup}")
    expect(reviewer.view.get_by_role("note")).to_contain_text("Not saved yet")
    expect(reviewer.view.get_by_label("Saved", exact=True)).to_have_count(0)
    reviewer.button("Build a rationale from lists").click()
    reviewer.choose("Variable", "traffic")
    reviewer.button("Insert").click()
    reviewer.button("Mark where").click()
    reviewer.button("Confirm").click()
    reviewer.saved("Confirmed")

    reviewer.go("Reviewed")
    expect(reviewer.view.get_by_role("region", name="Verdicts")).to_contain_text(f"traffic rises; {markup}")
    assert standing(cells)[-1].start is not None


def test_an_open_incident_is_asked_about_again_and_a_tag_verdict_is_undone(link, reviewer, cells):
    answer_again(reviewer, link, cells, "local")


def test_what_was_learnt_is_taken_back_and_restored_and_works_are_planned(link, reviewer, cells):
    page = reviewer.page
    teach_and_take_back(reviewer, link, cells)
    versions = reviewer.view.get_by_role("table", name="Model versions").locator("tbody tr")
    expect(versions).to_have_count(3)
    reviewer.button("Restore version 2").click()
    page.get_by_role("dialog").get_by_role("button", name="Restore").click()
    expect(versions.filter(has=page.get_by_text("In use", exact=True))).to_contain_text("Restored")

    reviewer.go("Works and mutes")
    reviewer.button("Plan works or mute").click()
    expect(reviewer.button("Save works")).to_be_disabled()
    site = reviewer.view.get_by_label("site", exact=True)
    site.fill("S1")
    expect(reviewer.view).to_contain_text("no match")
    site.fill("s1")  # typed, and not picked
    reviewer.button("Save works").click()
    expect(reviewer.view.get_by_role("row", name="site s1")).to_contain_text("In progress")
    reviewer.button("Cancel works").click()
    expect(reviewer.view).to_contain_text("Nothing is muted")

    reviewer.go("Status")
    expect(reviewer.view.get_by_role("row", name="cells")).to_contain_text("OK")


def test_disputes_shifts_silent_cells_and_dead_feeds_are_shown_for_what_they_are(reviewer, cells, backend):
    cells.scale(1.6, 10, range(100), "users")
    cells.run(72, each=24)
    surge = next(one for one in cells.alerts() if one.entity == "c3")
    cells.give("confirmed", surge, author="day shift")
    cells.give("dismissed", surge, author="night shift")
    cells.values[11, cells.hour :] = np.nan
    cells.values[:, cells.hour + 8 :] = np.nan
    cells.run(8, each=4).run(8, each=4)
    reviewer.page.goto(f"{backend}/?view=queue&incident={surge.id}#token={TOKEN}")
    expect(reviewer.rows.filter(has_text="c3")).to_contain_text("Disputed")
    expect(reviewer.view.get_by_role("region", name="Verdicts")).to_contain_text(
        re.compile("night.*day shift")
    )

    expect(reviewer.rows.filter(has_text="c6")).to_contain_text("Recovered")
    reviewer.open("c10")
    expect(reviewer.view.get_by_text("Level changed")).to_have_count(2)  # in its row, and above its chart
    expect(reviewer.rows.filter(has_text="c10")).not_to_contain_text("Recovered")

    reviewer.open("No data")
    expect(reviewer.view).to_contain_text("No data from c11")
    reviewer.open("Feed stopped")
    expect(reviewer.view.locator("canvas")).to_have_count(0)

    expect(reviewer.alert).to_contain_text("cells is not watched")
    reviewer.button("Show status").click()
    expect(reviewer.view.get_by_role("row", name="cells")).to_contain_text("No fresh data")


def test_without_the_token_or_the_backend_the_page_says_what_to_do(reviewer, backend):
    reviewer.page.goto(backend)
    expect(reviewer.view).to_contain_text("Open the whole link that kpiloop printed")
    reviewer.page.route("**/v1/**", lambda route: route.abort())
    reviewer.button("Try again").click()
    expect(reviewer.view).to_contain_text("Start kpiloop again")

"""Verdicts that people give by tagging annotations."""

import pytest

from kpiloop.domain.errors import NotFound
from kpiloop.domain.time import DAY, HOUR
from kpiloop.domain.verdicts import Opinion
from kpiloop.grafana import annotations
from kpiloop.grafana.annotations import HIDDEN
from kpiloop.loop.publish.annotations.unclear import resolve
from kpiloop.loop.review import works
from kpiloop.loop.review.verdicts import undo
from tests.loop.publish.annotated import Desk


def test_each_verdict_tag_is_stored_and_then_replaced_by_a_status(desk):
    row = desk.outage()
    spellings = [
        (["confirmed"], "confirmed", None),
        (["DISMISSED"], "dismissed", None),
        (["Verdict:Confirmed"], "confirmed", None),
        (["expected"], "dismissed", "expected"),
        (["dismissed", "new-normal"], "dismissed", "new_normal"),
        (["cOnFiRmEd"], "confirmed", None),
    ]
    for count, (typed, kind, reason) in enumerate(spellings, 1):
        desk.person.tag(row, *typed)
        desk.read()
        last = desk.verdicts()[-1]
        assert (len(desk.verdicts()), last.kind, last.reason, last.author, last.rationale) == (
            count,
            kind,
            reason,
            "",
            "",
        )
        assert set(typed) <= set(desk.person.get(row)["tags"])
        desk.poll()
        assert desk.person.get(row)["tags"] == [*row["tags"][:-1], f"status:{kind}"]
    assert desk.net.alerts()[0].status == "confirmed"


def test_a_status_that_grafana_suggests_for_a_typed_verdict_counts_as_that_verdict(desk, monkeypatch):
    monkeypatch.setattr(annotations, "sweep", lambda client, cursor: ([], 0))
    row = desk.person.tag(desk.outage(), "status:confirmed")
    drawn = desk.draw(-30, -28, "kpiloop", "status:added", "cell:c4")
    desk.poll()
    desk.person.tag(drawn, "kpi:users")
    assert (desk.poll(), desk.poll(), desk.client.writes()) == (0, 0, [])
    monkeypatch.undo()  # a revision that is spelt so may be left to the sweep
    for kind in ("dismissed", "confirmed"):
        desk.person.tag(row, f"status:{kind}")
        desk.poll()
        assert desk.status(row) == kind
    assert desk.kinds() == ["confirmed", "added", "dismissed", "confirmed"]


def test_a_changed_description_is_the_rationale_of_that_verdict_alone_and_is_left_as_typed(desk):
    row = desk.outage()
    saved = desk.person.tag(row, "confirmed", "ticket:7", text=row["text"] + "\ntraffic falls; fibre <cut>")
    desk.poll()
    desk.person.tag(row, "dismissed")
    desk.poll()
    assert [verdict.rationale for verdict in desk.verdicts()] == ["traffic falls; fibre <cut>", ""]
    assert desk.person.get(row)["text"] == saved["text"]
    assert "ticket:7" in desk.person.get(row)["tags"]


def test_a_tag_covers_the_whole_incident_and_counts_once(desk):
    row = desk.outage(kpi=None)
    rows = desk.person.find()
    assert len(rows) == 3
    assert "A verdict tag covers all of it" in row["text"]
    for one in rows[:2]:
        desk.person.tag(one, "dismissed")
    desk.poll()
    assert [len(verdict.members) for verdict in desk.verdicts()] == [3]
    assert [desk.status(one) for one in rows] == ["dismissed"] * 3


def test_a_stale_copy_is_not_an_edit_and_what_it_undid_is_put_back(desk):
    stale = desk.outage(hours=8, seen=2)
    desk.net.run(12, each=12)
    desk.net.give("confirmed", desk.net.alerts()[0])
    desk.poll()
    fresh = desk.person.get(stale)
    assert all(fresh[key] != stale[key] for key in ("timeEnd", "text", "tags"))
    desk.person.save(stale)
    desk.poll()
    assert all(desk.person.get(stale)[key] == fresh[key] for key in ("timeEnd", "text", "tags"))
    desk.person.save(stale, "dismissed")
    desk.poll()
    assert [(verdict.kind, verdict.rationale) for verdict in desk.verdicts()] == [
        ("confirmed", ""),
        ("dismissed", ""),
    ]
    assert desk.person.get(stale)["timeEnd"] == fresh["timeEnd"]


@pytest.mark.parametrize("step", ["read", "poll"])
def test_the_other_tag_revises_a_verdict_even_from_a_copy_that_still_has_the_first(desk, step):
    copy = desk.person.tag(desk.outage(), "confirmed")
    for typed in ([], ["dismissed"], []):
        getattr(desk, step)()
        copy = desk.person.save(copy, *typed)
    desk.poll()
    assert (desk.kinds(), desk.status(copy), desk.doubts()) == (["confirmed", "dismissed"], "dismissed", [])


def test_a_tag_that_waits_to_be_acknowledged_does_not_overrule_a_later_panel_verdict(desk):
    row = desk.person.tag(desk.outage(), "confirmed")
    desk.read()
    desk.net.give("dismissed", desk.net.alerts()[0])
    desk.poll()
    assert (desk.kinds(), desk.status(row)) == (["confirmed", "dismissed"], "dismissed")


def test_a_tag_counts_again_after_an_undo_and_removing_tags_is_no_verdict(desk):
    row = desk.person.tag(desk.outage(), "confirmed")
    desk.poll()
    undo(desk.net.loop, desk.verdicts()[0].id, "noc")
    desk.poll()
    desk.person.tag(row, "confirmed")
    desk.poll()
    desk.person.tag(row, without=["status:confirmed"])
    desk.poll()
    assert (desk.kinds(), desk.status(row)) == (["confirmed", "undo", "confirmed"], "confirmed")


def test_a_tag_on_an_anomaly_that_was_withdrawn_meanwhile_brings_it_back(desk):
    usual = desk.net.values.copy()
    row = desk.outage(hours=2, seen=2)
    desk.net.values = usual
    assert not desk.net.run(1).alerts()
    desk.person.tag(row, "confirmed")
    desk.publish()
    desk.poll()
    assert [incident.status for incident in desk.net.alerts()] == [desk.status(row)] == ["confirmed"]


def test_a_drawn_region_adds_an_anomaly_and_becomes_its_annotation(desk):
    row = desk.draw(-5, -3, "kpiloop", "Added", "Cell:c4", "kpi:users", "ticket:7", text="users falls")
    desk.poll()
    desk.person.save(row)
    desk.poll()
    (verdict,), (shown,) = desk.verdicts(), desk.person.find()
    assert (verdict.kind, verdict.frozen[0].series, verdict.rationale) == (
        "added",
        ("c4", "users"),
        "users falls",
    )
    assert (verdict.start, verdict.end) == (desk.net.at(desk.net.hour - 5), desk.net.at(desk.net.hour - 3))
    assert (shown["time"], shown["timeEnd"], shown["text"]) == (
        verdict.start,
        verdict.end + HOUR,
        "users falls",
    )
    assert {"cell:c4", "site:s1", "monitor:cells", "status:added", "ticket:7"} <= set(shown["tags"])
    undo(desk.net.loop, verdict.id, "noc")
    desk.poll()
    assert desk.status(row) == "withdrawn"


def test_a_region_on_samples_stamped_at_their_end_means_the_periods_before(network, server):
    desk = Desk(network(stamped="end").run(), server)
    desk.draw(-5, -3, "kpiloop", "added", "cell:c4", "kpi:users")
    desk.poll()
    assert desk.verdicts()[0].start == desk.net.at(desk.net.hour - 6)


def test_a_region_drawn_over_a_detection_gives_it_new_times(desk):
    row = desk.outage()
    drawn = desk.draw(-11, -8, "kpiloop", "modified", text="It began earlier")
    desk.poll()
    desk.person.save(drawn)
    desk.poll()
    (verdict,) = desk.verdicts()
    assert (verdict.kind, verdict.incident, verdict.rationale) == (
        "modified",
        desk.net.alerts()[0].id,
        "It began earlier",
    )
    moved = desk.person.get(row)
    assert (moved["time"], moved["timeEnd"]) == (row["time"] - 2 * HOUR, row["timeEnd"] - HOUR)
    assert desk.status(row) == desk.status(drawn) == "modified"
    assert desk.person.get(drawn)["time"] == drawn["time"]
    desk.person.send("DELETE", drawn["id"])
    for kind in ("confirmed", "dismissed"):
        desk.net.give(kind, desk.net.alerts()[0])
        assert (desk.poll(), [desk.status(one) for one in desk.person.find()]) == (0, [kind])


def test_if_several_detections_fit_the_panel_asks_which_unless_a_tag_tells(desk):
    desk.net.scale(0.05, 4, range(3), "traffic")
    desk.outage()
    drawn = desk.draw(-11, -8, "kpiloop", "modified")
    desk.poll()
    (doubt,) = desk.doubts()
    assert (doubt.problem, {x.entity for x in doubt.choices}, desk.verdicts()) == (
        "which_detection",
        {"c0", "c4"},
        [],
    )
    assert desk.status(drawn) == "unclear"
    desk.person.tag(drawn, "cell:c4")
    desk.poll()
    assert [verdict.frozen[0].entity for verdict in desk.verdicts()] == ["c4"]
    assert (desk.doubts(), desk.status(drawn)) == ([], "modified")


@pytest.mark.parametrize("named", [["cell:c4"], ["site:s1", "kpi:users"], ["cell:C4", "kpi:users"]])
def test_an_unclear_series_is_asked_for_in_the_panel(desk, named):
    row = desk.draw(-5, -3, "kpiloop", "added", *named)
    desk.poll()
    assert (desk.poll(), desk.client.writes(), desk.verdicts()) == (0, [], [])
    (doubt,) = desk.doubts()
    assert (doubt.problem, doubt.annotation, doubt.text) == ("which_series", row["id"], row["text"])
    series = {"monitor": "cells", "entity": "c4", "variable": "users"}
    answer = Opinion(key="k", kind="added", window={"start": doubt.start, "end": doubt.end}, **series)
    for _ in range(2):
        resolve(desk.net.loop, row["id"], answer, "ana")
        desk.poll()
    assert [(verdict.kind, verdict.author) for verdict in desk.verdicts()] == [("added", "ana")]
    assert ([desk.status(one) for one in desk.person.find()], desk.doubts()) == (["added"], [])
    with pytest.raises(NotFound):
        resolve(desk.net.loop, row["id"], answer.model_copy(update={"key": "another"}), "ben")


@pytest.mark.parametrize("typed", [["confirmed", "dismissed"], ["modified"]])
def test_contradictory_or_impossible_tags_are_no_verdict_and_the_panel_shows_them(desk, typed):
    row = desk.outage()
    desk.person.tag(row, *typed)
    desk.poll()
    (doubt,) = desk.doubts()
    assert (doubt.problem, [x.id for x in doubt.choices]) == ("conflict", [desk.net.alerts()[0].id])
    resolve(desk.net.loop, row["id"], None, "ana")
    desk.poll()
    assert (desk.verdicts(), desk.doubts(), desk.person.get(row)["tags"]) == ([], [], row["tags"])


def test_a_doubt_ends_when_its_tag_or_its_annotation_is_taken_away(desk):
    untagged, deleted = (desk.draw(-5, -3, "kpiloop", "added") for _ in range(2))
    desk.poll()
    assert len(desk.doubts()) == 2
    desk.person.tag(untagged, without=["added"])
    desk.person.send("DELETE", deleted["id"])
    assert (desk.poll(), desk.doubts(), desk.verdicts()) == (0, [], [])
    assert [row["tags"] for row in desk.person.find()] == [["kpiloop"]]


def test_regions_that_cannot_be_taken_say_why_and_do_not_stall_the_rest(desk):
    series = "kpiloop", "added", "cell:c4", "kpi:users"
    desk.draw(5, 7, *series)
    desk.draw(-24 * 100, -3, *series)
    desk.draw(-5, -3, *series, text="x\0" * 5000)
    desk.poll()
    assert desk.kinds() == ["added"]
    future, long = desk.doubts()
    assert "in the future" in future.message
    assert "at most 92 days" in long.message


def test_a_region_tagged_works_mutes_the_entities_that_it_names_and_never_all_by_mistake(desk):
    row = desk.draw(0, 4, "kpiloop", "planned", "site:s0", text="Antenna swap")
    desk.draw(0, 4, "kpiloop", "works", "sight:s1")
    desk.poll()
    (planned,) = desk.net.works()
    assert (planned.tags, planned.start, planned.note) == ({"site": "s0"}, row["time"], "Antenna swap")
    assert (desk.status(row), len(desk.doubts())) == ("planned", 1)
    desk.net.scale(0.05, 1, range(3))
    desk.outage(cell=4)
    assert [incident.entity for incident in desk.net.alerts()] == ["c4"]
    with desk.net.store.write() as db:
        works.cancel(db, planned.id, desk.net.now())
    desk.poll()
    assert desk.status(row) == "withdrawn"


def test_a_drawn_region_leaves_its_dashboard_once_it_is_understood_and_counts_once(desk, server):
    board, detected = {"dashboardUID": server.dashboard(), "panelId": 1}, desk.outage()
    desk.draw(-5, -3, "kpiloop", "added", "cell:c4", "kpi:users", text="added", **board)
    desk.draw(-11, -8, "kpiloop", "modified", "cell:c0", text="modified", **board)
    desk.draw(0, 4, "kpiloop", "works", "cell:c1", text="works", **board)
    desk.draw(-5, -3, "kpiloop", "added", text="unclear", **board)
    desk.draw(-5, -3, "deploy", text="theirs", **board)
    desk.poll()
    desk.poll()
    assert not desk.client.writes()
    rows = {row["text"]: row for row in desk.person.find() if row["id"] != detected["id"]}
    assert (len(desk.person.find()), desk.kinds(), len(desk.net.works())) == (6, ["added", "modified"], 1)
    assert {text for text, row in rows.items() if row.get("dashboardUID")} == {"unclear", "theirs"}
    assert {"monitor:cells", "cell:c1", "site:s0", "status:planned"} <= set(rows["works"]["tags"])
    # The detection shows the new times, so the region that gave them is not drawn as well.
    assert [text for text, row in rows.items() if (row.get("data") or {}).get(HIDDEN)] == ["modified"]


def test_a_detection_tagged_works_is_explained_by_them(desk):
    row = desk.outage()
    desk.person.tag(row, "works")
    desk.poll()
    assert [one.tags for one in desk.net.works()] == [{"cell": "c0", "site": "s0"}]
    assert (desk.net.alerts(), desk.verdicts(), desk.person.find()) == ([], [], [])


def test_more_verdicts_than_grafanas_default_page_are_all_read_at_once(desk):
    for number in range(110):
        desk.draw(-3 * number - 3, -3 * number - 2, "kpiloop", "added", "cell:c4", "kpi:users")
    assert desk.poll() == 0
    assert len(desk.verdicts()) == len(desk.person.find("status:added")) == 110


def test_other_peoples_tags_cannot_crowd_out_a_verdict(desk, monkeypatch):
    monkeypatch.setattr(annotations, "PAGE", 4)
    monkeypatch.setattr(annotations, "sweep", lambda client, cursor: ([], 0))
    desk.net.scale(0.05, 4, range(3), "traffic")
    desk.outage()
    for row, typed in zip(desk.person.find(), ("confirmed", "Dismissed"), strict=True):
        desk.person.tag(row, typed)
    for typed in ("confirmed", "planned", "verdict:fine") * 5:
        desk.draw(-1, 0, typed)
    desk.read()
    assert desk.kinds() == ["confirmed", "dismissed"]


def test_a_poll_has_a_fixed_budget_and_the_sweep_finds_an_odd_spelling(desk, monkeypatch):
    monkeypatch.setattr(annotations, "PAGE", 4)
    monkeypatch.setattr(annotations, "LONG_PAGE", 8)
    desk.person.tag(desk.outage(), "conFIRMED")
    now = desk.net.now()
    for number in range(12):
        desk.person.draw(now + number * HOUR, now + number * HOUR, "kpiloop")
        desk.person.draw(now + DAY, now + 2 * DAY, "kpiloop")  # more at one instant than any page holds
    polls = 0
    while not desk.verdicts():
        desk.client.sent.clear()
        desk.read()
        polls += 1
        assert sum(query["limit"] for *_, query in desk.client.sent) <= 24
        assert polls < 10
    assert polls > 3


def test_a_dismissal_of_a_lone_anomaly_spares_an_outage_that_has_joined_it(desk):
    row = desk.outage(hours=8, seen=2)
    desk.net.scale(0, slice(1, 3), range(6))
    desk.net.run(1)
    desk.person.tag(row, "dismissed")
    desk.poll()
    assert [len(verdict.members) for verdict in desk.verdicts()] == [1]
    assert desk.net.firing()

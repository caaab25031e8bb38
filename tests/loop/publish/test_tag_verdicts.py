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
from tests.loop.publish.annotated import Noc


def test_each_verdict_tag_is_stored_and_then_replaced_by_a_status(noc):
    row = noc.outage()
    spellings = [
        (["confirmed"], "confirmed", None),
        (["DISMISSED"], "dismissed", None),
        (["Verdict:Confirmed"], "confirmed", None),
        (["expected"], "dismissed", "expected"),
        (["dismissed", "new-normal"], "dismissed", "new_normal"),
        (["cOnFiRmEd"], "confirmed", None),
    ]
    for count, (typed, kind, reason) in enumerate(spellings, 1):
        noc.person.tag(row, *typed)
        noc.read()
        last = noc.verdicts()[-1]
        assert (len(noc.verdicts()), last.kind, last.reason, last.author, last.rationale) == (
            count,
            kind,
            reason,
            "",
            "",
        )
        assert set(typed) <= set(noc.person.get(row)["tags"])
        noc.poll()
        assert noc.person.get(row)["tags"] == [*row["tags"][:-1], f"status:{kind}"]
    assert noc.net.alerts()[0].status == "confirmed"


def test_a_status_that_grafana_suggests_for_a_typed_verdict_counts_as_that_verdict(noc, monkeypatch):
    monkeypatch.setattr(annotations, "sweep", lambda client, cursor: ([], 0))
    row = noc.person.tag(noc.outage(), "status:confirmed")
    drawn = noc.draw(-30, -28, "kpiloop", "status:added", "cell:c4")
    noc.poll()
    noc.person.tag(drawn, "kpi:users")
    assert (noc.poll(), noc.poll(), noc.client.writes()) == (0, 0, [])
    monkeypatch.undo()  # a revision that is spelt so may be left to the sweep
    for kind in ("dismissed", "confirmed"):
        noc.person.tag(row, f"status:{kind}")
        noc.poll()
        assert noc.status(row) == kind
    assert noc.kinds() == ["confirmed", "added", "dismissed", "confirmed"]


def test_a_changed_description_is_the_rationale_of_that_verdict_alone_and_is_left_as_typed(noc):
    row = noc.outage()
    saved = noc.person.tag(row, "confirmed", "ticket:7", text=row["text"] + "\ntraffic falls; fibre <cut>")
    noc.poll()
    noc.person.tag(row, "dismissed")
    noc.poll()
    assert [verdict.rationale for verdict in noc.verdicts()] == ["traffic falls; fibre <cut>", ""]
    assert noc.person.get(row)["text"] == saved["text"]
    assert "ticket:7" in noc.person.get(row)["tags"]


def test_a_tag_covers_the_whole_incident_and_counts_once(noc):
    row = noc.outage(kpi=None)
    rows = noc.person.find()
    assert len(rows) == 3
    assert "A verdict tag covers all of it" in row["text"]
    for one in rows[:2]:
        noc.person.tag(one, "dismissed")
    noc.poll()
    assert [len(verdict.members) for verdict in noc.verdicts()] == [3]
    assert [noc.status(one) for one in rows] == ["dismissed"] * 3


def test_a_stale_copy_is_not_an_edit_and_what_it_undid_is_put_back(noc):
    stale = noc.outage(hours=8, seen=2)
    noc.net.run(12, each=12)
    noc.net.give("confirmed", noc.net.alerts()[0])
    noc.poll()
    fresh = noc.person.get(stale)
    assert all(fresh[key] != stale[key] for key in ("timeEnd", "text", "tags"))
    noc.person.save(stale)
    noc.poll()
    assert all(noc.person.get(stale)[key] == fresh[key] for key in ("timeEnd", "text", "tags"))
    noc.person.save(stale, "dismissed")
    noc.poll()
    assert [(verdict.kind, verdict.rationale) for verdict in noc.verdicts()] == [
        ("confirmed", ""),
        ("dismissed", ""),
    ]
    assert noc.person.get(stale)["timeEnd"] == fresh["timeEnd"]


@pytest.mark.parametrize("step", ["read", "poll"])
def test_the_other_tag_revises_a_verdict_even_from_a_copy_that_still_has_the_first(noc, step):
    copy = noc.person.tag(noc.outage(), "confirmed")
    for typed in ([], ["dismissed"], []):
        getattr(noc, step)()
        copy = noc.person.save(copy, *typed)
    noc.poll()
    assert (noc.kinds(), noc.status(copy), noc.doubts()) == (["confirmed", "dismissed"], "dismissed", [])


def test_a_tag_that_waits_to_be_acknowledged_does_not_overrule_a_later_panel_verdict(noc):
    row = noc.person.tag(noc.outage(), "confirmed")
    noc.read()
    noc.net.give("dismissed", noc.net.alerts()[0])
    noc.poll()
    assert (noc.kinds(), noc.status(row)) == (["confirmed", "dismissed"], "dismissed")


def test_a_tag_counts_again_after_an_undo_and_removing_tags_is_no_verdict(noc):
    row = noc.person.tag(noc.outage(), "confirmed")
    noc.poll()
    undo(noc.net.loop, noc.verdicts()[0].id, "noc")
    noc.poll()
    noc.person.tag(row, "confirmed")
    noc.poll()
    noc.person.tag(row, without=["status:confirmed"])
    noc.poll()
    assert (noc.kinds(), noc.status(row)) == (["confirmed", "undo", "confirmed"], "confirmed")


def test_a_tag_on_an_anomaly_that_was_withdrawn_meanwhile_brings_it_back(noc):
    usual = noc.net.values.copy()
    row = noc.outage(hours=2, seen=2)
    noc.net.values = usual
    assert not noc.net.run(1).alerts()
    noc.person.tag(row, "confirmed")
    noc.publish()
    noc.poll()
    assert [incident.status for incident in noc.net.alerts()] == [noc.status(row)] == ["confirmed"]


def test_a_drawn_region_adds_an_anomaly_and_becomes_its_annotation(noc):
    row = noc.draw(-5, -3, "kpiloop", "Added", "Cell:c4", "kpi:users", "ticket:7", text="users falls")
    noc.poll()
    noc.person.save(row)
    noc.poll()
    (verdict,), (shown,) = noc.verdicts(), noc.person.find()
    assert (verdict.kind, verdict.frozen[0].series, verdict.rationale) == (
        "added",
        ("c4", "users"),
        "users falls",
    )
    assert (verdict.start, verdict.end) == (noc.net.at(noc.net.hour - 5), noc.net.at(noc.net.hour - 3))
    assert (shown["time"], shown["timeEnd"], shown["text"]) == (
        verdict.start,
        verdict.end + HOUR,
        "users falls",
    )
    assert {"cell:c4", "site:s1", "monitor:cells", "status:added", "ticket:7"} <= set(shown["tags"])
    undo(noc.net.loop, verdict.id, "noc")
    noc.poll()
    assert noc.status(row) == "withdrawn"


def test_a_region_on_samples_stamped_at_their_end_means_the_periods_before(network, server):
    noc = Noc(network(stamped="end").run(), server)
    noc.draw(-5, -3, "kpiloop", "added", "cell:c4", "kpi:users")
    noc.poll()
    assert noc.verdicts()[0].start == noc.net.at(noc.net.hour - 6)


def test_a_region_drawn_over_a_detection_gives_it_new_times(noc):
    row = noc.outage()
    drawn = noc.draw(-11, -8, "kpiloop", "modified", text="It began earlier")
    noc.poll()
    noc.person.save(drawn)
    noc.poll()
    (verdict,) = noc.verdicts()
    assert (verdict.kind, verdict.incident, verdict.rationale) == (
        "modified",
        noc.net.alerts()[0].id,
        "It began earlier",
    )
    moved = noc.person.get(row)
    assert (moved["time"], moved["timeEnd"]) == (row["time"] - 2 * HOUR, row["timeEnd"] - HOUR)
    assert noc.status(row) == noc.status(drawn) == "modified"
    assert noc.person.get(drawn)["time"] == drawn["time"]
    noc.person.send("DELETE", drawn["id"])
    for kind in ("confirmed", "dismissed"):
        noc.net.give(kind, noc.net.alerts()[0])
        assert (noc.poll(), [noc.status(one) for one in noc.person.find()]) == (0, [kind])


def test_if_several_detections_fit_the_panel_asks_which_unless_a_tag_tells(noc):
    noc.net.scale(0.05, 4, range(3), "traffic")
    noc.outage()
    drawn = noc.draw(-11, -8, "kpiloop", "modified")
    noc.poll()
    (doubt,) = noc.doubts()
    assert (doubt.problem, {x.entity for x in doubt.choices}, noc.verdicts()) == (
        "which_detection",
        {"c0", "c4"},
        [],
    )
    assert noc.status(drawn) == "unclear"
    noc.person.tag(drawn, "cell:c4")
    noc.poll()
    assert [verdict.frozen[0].entity for verdict in noc.verdicts()] == ["c4"]
    assert (noc.doubts(), noc.status(drawn)) == ([], "modified")


@pytest.mark.parametrize("named", [["cell:c4"], ["site:s1", "kpi:users"], ["cell:C4", "kpi:users"]])
def test_an_unclear_series_is_asked_for_in_the_panel(noc, named):
    row = noc.draw(-5, -3, "kpiloop", "added", *named)
    noc.poll()
    assert (noc.poll(), noc.client.writes(), noc.verdicts()) == (0, [], [])
    (doubt,) = noc.doubts()
    assert (doubt.problem, doubt.annotation, doubt.text) == ("which_series", row["id"], row["text"])
    series = {"monitor": "cells", "entity": "c4", "variable": "users"}
    answer = Opinion(key="k", kind="added", window={"start": doubt.start, "end": doubt.end}, **series)
    for _ in range(2):
        resolve(noc.net.loop, row["id"], answer, "ana")
        noc.poll()
    assert [(verdict.kind, verdict.author) for verdict in noc.verdicts()] == [("added", "ana")]
    assert ([noc.status(one) for one in noc.person.find()], noc.doubts()) == (["added"], [])
    with pytest.raises(NotFound):
        resolve(noc.net.loop, row["id"], answer.model_copy(update={"key": "another"}), "ben")


@pytest.mark.parametrize("typed", [["confirmed", "dismissed"], ["modified"]])
def test_contradictory_or_impossible_tags_are_no_verdict_and_the_panel_shows_them(noc, typed):
    row = noc.outage()
    noc.person.tag(row, *typed)
    noc.poll()
    (doubt,) = noc.doubts()
    assert (doubt.problem, [x.id for x in doubt.choices]) == ("conflict", [noc.net.alerts()[0].id])
    resolve(noc.net.loop, row["id"], None, "ana")
    noc.poll()
    assert (noc.verdicts(), noc.doubts(), noc.person.get(row)["tags"]) == ([], [], row["tags"])


def test_a_doubt_ends_when_its_tag_or_its_annotation_is_taken_away(noc):
    untagged, deleted = (noc.draw(-5, -3, "kpiloop", "added") for _ in range(2))
    noc.poll()
    assert len(noc.doubts()) == 2
    noc.person.tag(untagged, without=["added"])
    noc.person.send("DELETE", deleted["id"])
    assert (noc.poll(), noc.doubts(), noc.verdicts()) == (0, [], [])
    assert [row["tags"] for row in noc.person.find()] == [["kpiloop"]]


def test_regions_that_cannot_be_taken_say_why_and_do_not_stall_the_rest(noc):
    series = "kpiloop", "added", "cell:c4", "kpi:users"
    noc.draw(5, 7, *series)
    noc.draw(-24 * 100, -3, *series)
    noc.draw(-5, -3, *series, text="x\0" * 5000)
    noc.poll()
    assert noc.kinds() == ["added"]
    future, long = noc.doubts()
    assert "in the future" in future.message
    assert "at most 92 days" in long.message


def test_a_region_tagged_works_mutes_the_entities_that_it_names_and_never_all_by_mistake(noc):
    row = noc.draw(0, 4, "kpiloop", "planned", "site:s0", text="Antenna swap")
    noc.draw(0, 4, "kpiloop", "works", "sight:s1")
    noc.poll()
    (planned,) = noc.net.works()
    assert (planned.tags, planned.start, planned.note) == ({"site": "s0"}, row["time"], "Antenna swap")
    assert (noc.status(row), len(noc.doubts())) == ("planned", 1)
    noc.net.scale(0.05, 1, range(3))
    noc.outage(cell=4)
    assert [incident.entity for incident in noc.net.alerts()] == ["c4"]
    with noc.net.store.write() as db:
        works.cancel(db, planned.id, noc.net.now())
    noc.poll()
    assert noc.status(row) == "withdrawn"


def test_a_drawn_region_leaves_its_dashboard_once_it_is_understood_and_counts_once(noc, server):
    board, detected = {"dashboardUID": server.dashboard(), "panelId": 1}, noc.outage()
    noc.draw(-5, -3, "kpiloop", "added", "cell:c4", "kpi:users", text="added", **board)
    noc.draw(-11, -8, "kpiloop", "modified", "cell:c0", text="modified", **board)
    noc.draw(0, 4, "kpiloop", "works", "cell:c1", text="works", **board)
    noc.draw(-5, -3, "kpiloop", "added", text="unclear", **board)
    noc.draw(-5, -3, "deploy", text="theirs", **board)
    noc.poll()
    noc.poll()
    assert not noc.client.writes()
    rows = {row["text"]: row for row in noc.person.find() if row["id"] != detected["id"]}
    assert (len(noc.person.find()), noc.kinds(), len(noc.net.works())) == (6, ["added", "modified"], 1)
    assert {text for text, row in rows.items() if row.get("dashboardUID")} == {"unclear", "theirs"}
    assert {"monitor:cells", "cell:c1", "site:s0", "status:planned"} <= set(rows["works"]["tags"])
    # The detection shows the new times, so the region that gave them is not drawn as well.
    assert [text for text, row in rows.items() if (row.get("data") or {}).get(HIDDEN)] == ["modified"]


def test_a_detection_tagged_works_is_explained_by_them(noc):
    row = noc.outage()
    noc.person.tag(row, "works")
    noc.poll()
    assert [one.tags for one in noc.net.works()] == [{"cell": "c0", "site": "s0"}]
    assert (noc.net.alerts(), noc.verdicts(), noc.person.find()) == ([], [], [])


def test_more_verdicts_than_grafanas_default_page_are_all_read_at_once(noc):
    for number in range(110):
        noc.draw(-3 * number - 3, -3 * number - 2, "kpiloop", "added", "cell:c4", "kpi:users")
    assert noc.poll() == 0
    assert len(noc.verdicts()) == len(noc.person.find("status:added")) == 110


def test_other_peoples_tags_cannot_crowd_out_a_verdict(noc, monkeypatch):
    monkeypatch.setattr(annotations, "PAGE", 4)
    monkeypatch.setattr(annotations, "sweep", lambda client, cursor: ([], 0))
    noc.net.scale(0.05, 4, range(3), "traffic")
    noc.outage()
    for row, typed in zip(noc.person.find(), ("confirmed", "Dismissed"), strict=True):
        noc.person.tag(row, typed)
    for typed in ("confirmed", "planned", "verdict:fine") * 5:
        noc.draw(-1, 0, typed)
    noc.read()
    assert noc.kinds() == ["confirmed", "dismissed"]


def test_a_poll_has_a_fixed_budget_and_the_sweep_finds_an_odd_spelling(noc, monkeypatch):
    monkeypatch.setattr(annotations, "PAGE", 4)
    monkeypatch.setattr(annotations, "LONG_PAGE", 8)
    noc.person.tag(noc.outage(), "conFIRMED")
    now = noc.net.now()
    for number in range(12):
        noc.person.draw(now + number * HOUR, now + number * HOUR, "kpiloop")
        noc.person.draw(now + DAY, now + 2 * DAY, "kpiloop")  # more at one instant than any page holds
    polls = 0
    while not noc.verdicts():
        noc.client.sent.clear()
        noc.read()
        polls += 1
        assert sum(query["limit"] for *_, query in noc.client.sent) <= 24
        assert polls < 10
    assert polls > 3


def test_a_dismissal_of_a_lone_anomaly_spares_an_outage_that_has_joined_it(noc):
    row = noc.outage(hours=8, seen=2)
    noc.net.scale(0, slice(1, 3), range(6))
    noc.net.run(1)
    noc.person.tag(row, "dismissed")
    noc.poll()
    assert [len(verdict.members) for verdict in noc.verdicts()] == [1]
    assert noc.net.firing()

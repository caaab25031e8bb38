"""Grafana's annotations are a view of the store."""

from contextlib import suppress
from itertools import count

import pytest

from kpiloop.domain.errors import Unavailable
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import HOUR
from kpiloop.grafana import tags
from kpiloop.grafana.client import Refused
from kpiloop.loop.publish.annotations import cleanup
from kpiloop.loop.review import notes
from kpiloop.loop.review.verdicts import undo
from kpiloop.store import incidents
from tests.loop.publish.annotated import Noc


def hold_back(net):
    (incident,) = net.alerts()
    for member in incident.members:
        member.alerted = member.firing = False
    incident.summarise()
    with net.store.write() as db:
        incidents.save(db, "cells", [incident], incident.members)
    return incident


def test_an_anomaly_is_a_region_over_its_periods_with_its_facts_and_a_link(network, server):
    noc = Noc(network(variables={"traffic": {"unit": "GB"}}).run(), server, public_url="https://noc.test/g")
    began = noc.net.at(noc.net.hour)
    row = noc.outage(hours=3)
    (incident,) = noc.net.alerts()
    assert (row["time"], row["timeEnd"]) == (began, began + 3 * HOUR)
    assert row["tags"] == [
        *(
            "kpiloop",
            "monitor:cells",
            "cell:c0",
            "site:s0",
            "kpi:traffic",
            "severity:high",
            "status:unreviewed",
        )
    ]
    assert f"mean {incident.observed:.4g} GB, expected {incident.expected:.4g} GB" in row["text"]
    assert f'href="https://noc.test/g/a/kpiloop-review-app?incident={incident.id}"' in row["text"]
    assert "larger incident" not in row["text"]
    assert (noc.poll(), noc.client.writes(), len(noc.client.sent)) == (0, [], 4)


def test_growth_sends_only_times_so_an_edit_at_that_very_moment_survives(noc):
    row = noc.outage(hours=8, seen=4)
    noc.net.run(1)
    noc.client.before = lambda method, path: (
        method == "PATCH" and noc.person.tag(row, "confirmed", text="Cut")
    )
    noc.poll()
    assert [fields for *_, fields in noc.client.writes()] == [
        {"time": row["time"], "timeEnd": row["timeEnd"] + HOUR}
    ]
    noc.client.before = lambda method, path: None
    noc.poll()
    assert [(verdict.kind, verdict.rationale) for verdict in noc.verdicts()] == [("confirmed", "Cut")]
    assert len(noc.person.find()) == 1


def test_a_panel_verdict_shows_on_the_annotation_and_so_does_its_undoing(noc):
    row = noc.outage()
    noc.person.tag(row, "ticket:7")
    verdict = noc.net.give("modified", noc.net.alerts()[0], hours=(-10, -8), rationale="<b>cut</b>")
    noc.poll()
    shown = noc.person.get(row)
    assert (shown["time"], shown["timeEnd"]) == (row["time"] - HOUR, row["timeEnd"] - HOUR)
    assert {"status:modified", "ticket:7"} <= set(shown["tags"])
    assert "Modified by noc: &lt;b&gt;cut&lt;/b&gt;" in shown["text"]
    undo(noc.net.loop, verdict.id, "noc")
    noc.poll()
    shown = noc.person.get(row)
    assert (shown["time"], shown["text"], noc.status(row)) == (row["time"], row["text"], "unreviewed")


def test_an_anomaly_added_in_the_panel_has_an_annotation_until_it_is_undone(noc):
    verdict = noc.net.add("c4", "users", (-5, -3))
    noc.poll()
    (row,) = noc.person.find("cell:c4", "kpi:users", "status:added")
    assert (row["time"], row["timeEnd"]) == (verdict.start, verdict.end + HOUR)
    undo(noc.net.loop, verdict.id, "noc")
    assert (noc.poll(), noc.person.find()) == (0, [])


@pytest.mark.parametrize(("kind", "shown"), [("confirmed", 1), ("dismissed", 0)])
def test_a_held_back_anomaly_is_annotated_only_once_it_is_confirmed(noc, kind, shown):
    noc.net.scale(0.05, 0, range(3), "traffic")
    incident = hold_back(noc.net.run(9, each=9))
    assert (noc.poll(), noc.person.find()) == (0, [])
    noc.net.give(kind, incident)
    noc.poll()
    assert len(noc.person.find()) == shown


def test_a_withdrawn_anomaly_loses_its_annotation_unless_somebody_wrote_on_it(noc):
    usual = noc.net.values.copy()
    noc.net.scale(0.05, 4, range(2), "traffic")
    noted = noc.outage(hours=2, seen=2)
    assert len(noc.person.find()) == 2
    noc.person.tag(noted, text="Asked the field team")
    noc.net.values = usual
    noc.net.run(1)
    noc.poll()
    assert [(row["text"], noc.status(row)) for row in noc.person.find()] == [
        ("Asked the field team", "withdrawn")
    ]
    assert (noc.poll(), noc.client.writes()) == (0, [])


def test_anomalies_that_late_samples_join_become_one_annotation(network, server):
    noc = Noc(network(late="24h").run(), server)
    noc.net.scale(0.05, 0, range(10, 13), "traffic")
    first = noc.outage(hours=3, seen=13)
    assert len(noc.person.find()) == 2
    noc.net.scale(0.05, 0, range(-10, -3), "traffic")
    noc.net.run(1)
    noc.poll()
    (row,) = noc.person.find()
    assert (row["timeEnd"] - row["time"], row["tags"]) == (13 * HOUR, first["tags"])


def test_an_annotation_goes_when_its_anomaly_passes_the_retention_period(noc):
    noc.outage()
    with noc.net.store.write() as db:
        assert incidents.expire(db, "cells", noc.net.now(), 100)
    assert (noc.poll(), noc.person.find()) == (0, [])


def test_a_deleted_annotation_is_no_verdict_and_returns_only_when_there_is_news(noc):
    noc.person.send("DELETE", noc.outage()["id"])
    assert (noc.poll(), noc.person.find(), noc.verdicts()) == (0, [], [])
    noc.net.give("confirmed", noc.net.alerts()[0])
    noc.poll()
    assert [noc.status(row) for row in noc.person.find()] == ["confirmed"]


def test_annotations_without_the_marker_are_never_touched(noc):
    noc.person.tag(noc.outage(hours=8, seen=4), "confirmed", without=["kpiloop"])
    noc.draw(-4, -2, "added", "cell:c0", "kpi:traffic")
    before = noc.person.find()
    noc.net.run(1)
    noc.poll()
    assert (noc.person.find()[:2], noc.verdicts(), noc.doubts()) == (before, [], [])


def test_hostile_names_stay_text_and_their_tags_lead_back_to_them(network, server):
    names = ["a:b", "a:c", ' <img src=x> "=1",\n&#東京 ', "x" * 300 + "1", "x" * 300 + "2", "a"]
    net = network(kpis=("k:" + "é" * 200, "users"))
    monitor = Monitor.model_validate(net.settings)
    net.entities = [monitor.entity_of({"cell": x, "site": x, "status": "confirmed", "z": x}) for x in names]
    noc = Noc(net.run(), server)
    for cell in range(5):
        net.scale(0.05, cell, range(2 * cell, 2 * cell + 2), net.kpis[0])
    net.run(15, each=15)
    noc.poll()
    for name in names[:5]:
        (row,) = noc.person.find(tags.entity_tag("cell", name), tags.tag("kpi", net.kpis[0]))
        assert "<img" not in row["text"]
        noc.person.tag(row, "verdict:confirmed", "ticket:12345")
        noc.draw(-20, -19, "kpiloop", "added", "kpi:users", tags.entity_tag("cell", name))
    noc.poll()
    assert [verdict.frozen[0].entity for verdict in noc.verdicts()] == [x for x in names[:5] for _ in "ab"]


def test_a_storm_stays_within_the_cap_most_severe_first_with_one_summary(network, server):
    noc = Noc(network(cells=12).run(), server, max_annotations=5)
    noc.net.scale(0.05, slice(None), range(2), "traffic")
    noc.net.run(2)
    found = noc.net.alerts()
    members = [member for incident in found for member in incident.members if member.alerted]
    for member in members:
        member.severity = 2 if member.entity in ("c1", "c4", "c7", "c9", "c11") else 1
    with noc.net.store.write() as db:
        incidents.save(db, "cells", found, members)
    assert (noc.poll(), noc.poll(), noc.client.writes()) == (7, 7, [])
    assert len(noc.person.find()) == 6
    assert len(noc.person.find("severity:high")) == 5
    (summary,) = noc.person.find("kpiloop", "status:summary")
    assert "7 more anomalies" in summary["text"]
    noc.net.hour += 1
    assert noc.poll() == 2
    assert "2 more anomalies" in noc.person.get(summary)["text"]
    noc.net.hour += 1
    assert (noc.poll(), len(noc.person.find()), noc.person.find("status:summary")) == (0, 12, [])


def test_a_first_start_annotates_the_newest_and_leaves_room_for_what_happens_next(network, server):
    net = network()
    for day in range(1, 7):
        net.scale(0.05, day - 1, range(-24 * day, 6 - 24 * day), "traffic")
    noc = Noc(net.run(), server, max_annotations=5)
    assert noc.poll() == 2
    assert sorted(row["tags"][2] for row in noc.person.find("kpi")) == [f"cell:c{n}" for n in range(4)]
    net.add("c5", "users", (-3, -2))
    assert noc.poll() == 2
    assert len(noc.person.find("status:added")) == 1


class Crash(BaseException):
    """Nothing catches it, as nothing catches a kill."""


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_crash_at_any_request_loses_and_doubles_nothing(network, server, store_url, when):
    noc = Noc(network().run(), server)

    def poll_through_crashes():
        # Each try lets one more request through.
        for fatal in range(1, 50):
            requests = count(1)

            def crash(method, path, requests=requests, fatal=fatal):
                if next(requests) == fatal:
                    raise Crash

            setattr(noc.client, when, crash)
            with suppress(Crash):
                return noc.poll()
        raise AssertionError("no poll came to its end")

    noc.net.scale(0.05, slice(2, 4), range(3), "traffic")
    noc.net.run(9, each=9)
    assert poll_through_crashes() == 0
    first, second = noc.person.find()
    noc.person.tag(first, "confirmed")
    noc.person.tag(second, "dismissed")
    noc.draw(-20, -18, "kpiloop", "added", "cell:c5", "kpi:users")
    noc.net.restart()
    assert poll_through_crashes() == 0
    assert (
        noc.kinds() == [noc.status(row) for row in noc.person.find()] == ["confirmed", "dismissed", "added"]
    )
    assert [verdict.rationale for verdict in noc.verdicts()] == ["", "", "Seen on the dashboard"]


def test_a_post_that_lands_after_it_was_sent_again_is_cleared_away(noc):
    row = noc.outage()
    noc.person.send("POST", body={key: row[key] for key in ("time", "timeEnd", "text", "tags", "data")})
    noc.poll()
    assert noc.person.find() == [row]


@pytest.mark.parametrize("crash_after", [None, "POST", "GET"])
def test_a_quiet_annotation_stops_matching_the_tags_that_it_once_had(noc, monkeypatch, crash_after):
    row = noc.outage()
    noc.person.tag(row, "confirmed", text="Fibre cut")
    drawn = noc.draw(-30, -28, "kpiloop", "added", "cell:c4", "kpi:users")
    noc.poll()
    assert (noc.poll(), noc.client.writes()) == (0, [])
    before = noc.person.get(row)

    def crash(method, path):
        if method == crash_after and noc.client.writes():
            raise Crash

    monkeypatch.setattr(cleanup, "QUIET", -HOUR)
    noc.client.after = crash
    with suppress(Crash):
        noc.poll()
    noc.client.after = lambda method, path: None
    noc.poll()
    assert noc.person.find("confirmed", "status:unreviewed", matchAny="true") == []
    (after,) = noc.person.find("cell:c0")
    assert all(after[key] == before[key] for key in ("time", "timeEnd", "text", "tags"))
    noc.person.tag(after, "dismissed")
    noc.poll()
    assert (noc.kinds(), noc.status(drawn)) == (["confirmed", "added", "dismissed"], "added")


def test_an_edit_made_while_an_annotation_is_renewed_is_not_lost(network, stand_in, monkeypatch):
    noc = Noc(network().run(), stand_in)
    row = noc.person.tag(noc.outage(), "confirmed")
    noc.poll()
    monkeypatch.setattr(cleanup, "QUIET", -HOUR)
    noc.client.before = lambda method, path: method == "POST" and noc.person.tag(row, "dismissed")
    for _ in range(2):
        noc.poll()
    assert (noc.kinds(), [one["id"] for one in noc.person.find()]) == (
        ["confirmed", "dismissed"],
        [row["id"]],
    )


def test_an_annotation_whose_tags_grafana_failed_to_index_is_found_and_mended(network, stand_in):
    noc = Noc(network().run(), stand_in)
    noc.net.add("c4", "users", (-5, -3))

    def fail(method, path):
        if method == "POST":
            stand_in.index[1] = []
            raise Refused("Failed to save annotation", 500)

    noc.client.after = fail
    with pytest.raises(Unavailable):
        noc.poll()
    assert noc.poll() == 0
    assert len(stand_in.rows) == len(noc.person.find("kpiloop")) == 1


@pytest.mark.parametrize("fault", [401, 500, "login page"])
def test_everything_is_caught_up_after_an_outage_of_grafana(network, stand_in, fault):
    noc = Noc(network().run(), stand_in)
    row = noc.outage(hours=8, seen=4)
    stand_in.fault = lambda method, path: fault
    noc.net.scale(0.05, 4, range(2), "users")
    noc.net.run(2)
    for step in (noc.read, noc.publish):
        with pytest.raises(Unavailable, match=str(fault)):
            step()
    stand_in.fault = lambda method, path: None
    assert noc.poll() == 0
    assert [one["timeEnd"] for one in noc.person.find()] == [row["timeEnd"] + 2 * HOUR] * 2


def test_an_annotation_that_grafana_refuses_does_not_stall_the_rest(network, stand_in):
    noc = Noc(network().run(), stand_in)
    noc.net.scale(0.05, 4, range(3), "traffic")
    noc.outage()
    bad, good = noc.person.find()
    for row in (bad, good):
        noc.person.tag(row, "confirmed")
    stand_in.fault = lambda method, path: (
        403 if method == "PATCH" and path.endswith(f"/{bad['id']}") else None
    )
    noc.net.add("c5", "users", (-20, -18))
    for _ in range(2):
        with pytest.raises(Unavailable, match=f"/annotations/{bad['id']} with 403"):
            noc.poll()
    assert [noc.status(row) for row in noc.person.find()] == ["unreviewed", "confirmed", "added"]
    assert noc.kinds() == ["added", "confirmed", "confirmed"]


def test_a_grafana_set_up_afresh_keeps_the_annotations_that_now_have_our_old_ids(network, stand_in):
    noc = Noc(network().run(), stand_in)
    row = noc.outage(hours=8, seen=4)
    theirs = stand_in.rows[row["id"]] = {key: row[key] for key in row.keys() - {"data"}} | {"text": "Theirs"}
    noc.net.run(1)
    noc.poll()
    assert [one == theirs for one in noc.person.find()] == [True, False]


def test_two_stores_on_one_grafana_keep_to_their_own(network, server):
    ours, theirs = (Noc(network().run(), server) for _ in range(2))
    row, other = ours.outage(), theirs.outage()
    ours.person.tag(row, "confirmed")
    ours.draw(-20, -18, "kpiloop", "added", "cell:c5", "kpi:users")
    for noc in (ours, theirs, ours, theirs):
        noc.poll()
    assert (ours.kinds(), theirs.kinds()) == (["confirmed", "added"], [])
    ours.person.tag(other, "dismissed")
    for noc in (ours, theirs):
        noc.poll()
    assert (ours.kinds(), theirs.kinds()) == (["confirmed", "added"], ["dismissed"])


def test_a_note_shows_on_the_annotation_as_text_and_is_no_rationale(network, server):
    noc = Noc(network().run(), server)
    row = noc.outage(hours=3)
    note = notes.add(noc.net.loop, noc.net.alerts()[0].id, "ann", "<b>see</b> https://t.test/?a=1&b=2.")
    noc.poll()
    link = "https://t.test/?a=1&amp;b=2"
    assert f'ann: &lt;b&gt;see&lt;/b&gt; <a href="{link}">{link}</a>.' in noc.person.get(row)["text"]

    noc.person.tag(row, "verdict:confirmed")
    notes.remove(noc.net.loop, note.id)
    noc.poll()
    assert "t.test" not in noc.person.get(row)["text"]
    assert noc.net.queue(view="reviewed")[0].verdict.rationale == ""

"""What a shift needs besides verdicts: what is open, search, a diagnosis, notes and the summary."""

import numpy as np
import pytest

from kpiloop.store import filters


@pytest.fixture
def net(network):
    """Site s0 was down. c3 is still low while its neighbours rose, c6 had a surge, and c9 is silent."""
    net = network(cells=12)
    net.scale(0.01, slice(0, 3), range(1, 4))
    net.scale(0.3, 3, range(6, 20), "traffic")
    net.scale(1.6, slice(4, 6), range(6, 20), "traffic")
    net.scale(3, 6, range(4, 6), "users")
    net.scale(np.nan, 9, range(3, 20))
    return net.run(12, each=3)


@pytest.fixture
def api(api_of, net):
    return api_of(net.loop)


def groups(api, **query):
    return [item["group"] for item in api.get("/queue", **query)["items"]]


def on(net, group):
    return next(one for one in net.alerts() if one.group == group)


def test_open_now_keeps_what_is_confirmed_and_drops_what_is_dismissed(api, net):
    net.give("confirmed", on(net, "s1"), author="ann")
    items = api.get("/queue", view="open")["items"]
    assert {x["group"]: x["verdict"] and x["verdict"]["author"] for x in items} == {"s1": "ann", "s3": None}
    assert items[0]["impact"] >= items[1]["impact"]
    net.give("dismissed", on(net, "s3"))
    assert groups(api, view="open") == ["s1"]


def test_search_filters_and_sort(store_url, api, net, monkeypatch):
    net.give("confirmed", on(net, "s2"))
    for few in (filters.FEW_INCIDENTS, 0):  # both ways of running a filter
        monkeypatch.setattr(filters, "FEW_INCIDENTS", few)
        for search, found in {
            "C6": ["s2"],
            "s1 traf": ["s1"],
            "s1 drops": [],
            "users": ["s0", "s2"],
            '"c1"': ["s0"],
            '"c"': [],
            "%": [],
        }.items():
            assert sorted(groups(api, view="all", search=search)) == found, search
        assert sorted(groups(api, view="all", variable="drops")) == ["s0", "s3"]
    assert groups(api, search="c6") == []
    assert groups(api, view="all", end=net.at(net.hour - 10)) == ["s0"]

    every = api.get("/queue", view="all", sort="impact")["items"]
    assert [x["impact"] for x in every] == sorted((x["impact"] for x in every), reverse=True)
    paged = [groups(api, view="all", sort="impact", limit=1, offset=at)[0] for at in range(len(every))]
    assert paged == [x["group"] for x in every]
    assert groups(api, sort="time")[-1] == "s0"
    for severity in ("low", "medium", "high"):
        wanted = [x["group"] for x in every if x["severity"] == severity]
        assert groups(api, view="all", sort="impact", severity=severity) == wanted


def test_the_diagnosis_says_what_the_data_shows(api, net):
    def diagnose(group, entity, variable):
        incident = on(net, group)
        member = next(x for x in incident.members if x.series == (entity, variable))
        found = api.get(f"/incidents/{incident.id}/diagnosis", anomaly=member.id)
        return found["summary"], found["since"], [(x["entity"], x["variable"]) for x in found["related"]]

    assert diagnose("s0", "c0", "traffic") == (
        "traffic fell to almost zero on all 3 cells of s0",
        net.at(net.hour - 11),
        [("c0", "users"), ("c0", "drops"), ("c1", "traffic"), ("c2", "traffic")],
    )
    assert diagnose("s1", "c3", "traffic")[:2] == (
        "traffic fell on c3 only; on its 2 neighbours it rose",
        None,
    )
    assert diagnose("s1", "c4", "traffic")[0] == "traffic rose on 2 of the 3 cells of s1"
    assert (
        diagnose("s2", "c6", "users")[0] == "users rose on c6 only; on its 2 neighbours it was mostly normal"
    )
    assert diagnose("s3", "c9", "")[0] == "No data from c9 only; its 2 neighbours still reported"
    net.down = True
    assert diagnose("s0", "c0", "traffic") == ("", None, [])


def test_a_note_counts_once_and_follows_its_incident_into_another(api, net):
    surge = on(net, "s2")
    for _ in range(2):
        note = api.post(f"/incidents/{surge.id}/notes", text=" INC-7 ")
    api.post(f"/incidents/{surge.id}/notes", 400, text=" ")
    added = net.add("c6", "users", (-9, -6))
    assert added.incident != surge.id
    assert [x["text"] for x in api.get(f"/incidents/{added.incident}")["notes"]] == ["INC-7"]
    api.post(f"/notes/{note['id']}/remove")
    assert api.get(f"/incidents/{added.incident}")["notes"] == []


def test_the_summary_ranks_cells_and_counts_the_week(store_url, api, net):
    net.give("dismissed", on(net, "s2"))
    net.give("confirmed", on(net, "s0"))
    summary = api.get("/summary", monitor="cells")
    worst, week = {one["entity"]: one for one in summary["worst"]}, summary["weeks"][0]
    assert "c6" not in worst
    assert (worst["c3"]["variable"], worst["c3"]["group"], worst["c0"]["incidents"]) == ("traffic", "s1", 1)
    assert (week["incidents"], week["confirmed"], week["false_alarms"]) == (4, 1, 1)
    assert week["time_open"] == sum(one.end - one.start + net.monitor.step for one in net.alerts())

    outage = on(net, "s0")
    [first, *_] = hour = api.get("/summary", monitor="cells", start=outage.start, end=outage.start)["worst"]
    assert len(hour) == 3
    assert first["impact"] == pytest.approx(worst[first["entity"]]["impact"] / 3)


def test_the_diagnosis_counts_a_neighbour_whose_fall_is_another_incident(api_of, network):
    net = network(cells=3)
    net.scale(0.01, 0, range(1, 30), "traffic")
    net.scale(0.01, 1, range(19, 30), "traffic")
    net.give("confirmed", *net.run(12, each=12).alerts())
    first, _ = net.run(18, each=18).alerts()
    said = api_of(net.loop).get(f"/incidents/{first.id}/diagnosis")["summary"]
    assert said == "traffic fell to almost zero on 2 of the 3 cells of s0"


def test_a_chronic_cell_is_marked_and_counts_for_each_day_of_the_range(api_of, network, store_url):
    net = network(kpis=("latency",), variables={"latency": {"bad": "up"}})
    net.values[2] *= 5
    (chronic,) = net.run().alerts()
    (worst,) = api_of(net.loop).get("/summary", monitor="cells")["worst"]
    assert (worst["entity"], worst["chronic"]) == ("c2", True)
    assert worst["impact"] == pytest.approx(7 * chronic.impact, rel=0.02)

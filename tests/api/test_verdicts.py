"""Verdicts that must not land: on other data, over a newer one, on no data, or twice."""

from contextlib import closing

import numpy as np
import pytest

from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR, SECOND
from kpiloop.service.sandbox import Sandbox
from kpiloop.store.database import Store
from tests.network import MONDAY


@pytest.fixture
def net(network):
    net = network().run()
    net.scale(0.2, 0, range(1, 4), "traffic")
    return net.run(6, each=6)


@pytest.fixture
def api(api_of, net):
    return api_of(net.loop)


@pytest.fixture
def recorded(api_of, tmp_path):
    """A review of old files."""
    with closing(Store(tmp_path / "review", durable=False)) as store:

        def review(grid, hidden=0, **settings):
            monitor = Monitor.model_validate({"name": "files", "step": f"{grid.step}ms", **settings})
            sandbox = Sandbox(store, [(monitor, [grid])], hidden)
            sandbox.catch_up()
            return api_of(sandbox.loop, sandbox)

        yield review


def addition(key, start, end, monitor="cells"):
    series = {"monitor": monitor, "entity": "c4", "variable": "users"}
    return [{"key": key, "kind": "added", **series, "window": {"start": start, "end": end}}]


def test_a_request_that_names_another_store_is_refused_and_one_that_names_none_is_not(api, net):
    verdicts = [{"key": "k", "kind": "confirmed", "incident": net.alerts()[0].id}]
    api.post("/verdicts", 412, {"X-Kpiloop-Store": "another"}, verdicts=verdicts)
    assert not api.listed(view="reviewed")
    api.post("/verdicts", 200, {"X-Kpiloop-Store": api.get("/session")["store"]}, verdicts=verdicts)
    api.post("/verdicts", verdicts=verdicts)


def test_a_verdict_does_not_replace_one_that_its_sender_has_not_seen(api, net):
    theirs = net.give("confirmed", net.alerts()[0], author="day shift")
    mine = {"key": "mine", "kind": "dismissed", "incident": theirs.incident}
    refusal = api.post("/verdicts", 409, verdicts=[mine | {"replaces": []}])
    assert "day shift has confirmed" in refusal["message"]
    api.post("/verdicts", verdicts=[mine | {"replaces": [theirs.key]}])
    net.give("confirmed", net.alerts()[0])
    api.post("/verdicts", verdicts=[mine | {"replaces": [theirs.key]}])  # sent again, it counts once


def test_an_addition_before_the_data_or_given_twice_is_refused(api, net):
    refusal = api.post("/verdicts", 400, verdicts=addition("a", MONDAY - 99 * DAY, MONDAY - 98 * DAY))
    assert "no samples" in refusal["message"]
    window = net.at(400), net.at(403)
    [first] = api.post("/verdicts", verdicts=addition("b", *window))["verdicts"]
    api.post("/verdicts", verdicts=addition("b", *window))
    assert "already added" in api.post("/verdicts", 400, verdicts=addition("c", *window))["message"]
    api.post(f"/verdicts/{first['id']}/undo")
    api.post("/verdicts", verdicts=addition("c", *window))


def test_a_modified_incident_shows_its_new_times(api, net):
    verdict = net.give("modified", net.alerts()[0], hours=(-8, -2))
    member = api.get(f"/incidents/{verdict.incident}")["members"][0]
    assert (member["start"], member["end"]) == (verdict.start, verdict.end)


def test_a_review_of_old_files_stays_in_their_time(recorded, net):
    values = net.values[:, :240].copy()
    values[4, :100] = np.nan
    grid = Grid(net.entities, net.kpis, MONDAY, HOUR, values)
    api = recorded(grid, hidden=5 * HOUR, entity="cell")
    api.post("/advance")
    assert api.get("/session")["now"] == grid.end

    api.post("/verdicts", 400, verdicts=addition("a", MONDAY, MONDAY + DAY, "files"))
    api.post("/verdicts", 400, verdicts=addition("b", grid.end, grid.end + DAY, "files"))


def test_works_on_old_dates_are_listed_and_may_mute_one_kpi(api):
    old = {"monitor": "cells", "tags": {"site": "s1"}, "start": MONDAY - 99 * DAY, "end": MONDAY - 98 * DAY}
    for variable in ("", "users"):
        api.post("/works", variable=variable, **old)
    assert sorted(one["variable"] for one in api.get("/works")["works"]) == ["", "users"]


def test_for_telemetry_observed_is_the_mean_of_the_window_shown(recorded):
    values = np.random.default_rng(0).normal(size=(1, 1500, 3)).astype(np.float32)
    values[0, 1200:1260, 1] += np.geomspace(30, 1, 60)
    grid = Grid([Entity("rig", {})], ("a", "b", "c"), MONDAY, SECOND, values)
    api = recorded(grid, kind="telemetry", detector={"name": "ims", "training": "1000s"})
    [item] = api.get("/queue", start=MONDAY + 1205 * SECOND, end=MONDAY + 1205 * SECOND)["items"]
    member = api.get(f"/incidents/{item['id']}")["members"][0]
    shown = grid.between(member["start"], member["end"] + SECOND).values[0, :, 1]
    assert member["contributions"][0]["observed"] == pytest.approx(shown.mean(), rel=1e-3)

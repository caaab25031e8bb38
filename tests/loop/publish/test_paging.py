"""Pages and heartbeats, read from a real InfluxDB with the queries of the provisioned rules."""

import numpy as np
import pytest

from kpiloop.config import Config, Grafana
from kpiloop.domain.errors import Unavailable
from kpiloop.domain.time import DAY, HOUR, MINUTE
from kpiloop.grafana.provisioning.rules import rules
from kpiloop.loop.publish.alerts.paging import STORM, Pager
from kpiloop.loop.publish.expected import export_expected
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.line_protocol import restored
from kpiloop.store import monitors

SITE, OTHER_SITE = slice(0, 3), slice(3, 6)


class Noc:
    """Runs the jobs, and keeps what Grafana would have sent: each alert that begins to fire."""

    def __init__(self, net, influxdb, **grafana):
        self.net, self.client, self.minutes = net, InfluxClient(influxdb), 0
        self.config = Config(
            influxdb=influxdb,
            grafana=Grafana(url="http://127.0.0.1:1", **grafana),
            monitors=[net.settings | {"measurement": "cells"}],
        )
        self.firing, self.sent, self.pager = [], [], None

    def now(self):
        return self.net.now() + self.minutes * MINUTE

    def ask(self, name):
        provisioned = rules(self.config.grafana, "", version_3=False)["groups"][0]["rules"]
        queries = [x for rule in provisioned for x in rule["data"]]
        query = next(one for one in queries if one["refId"] == f"{name}Query")
        since = self.now() - query["relativeTimeRange"]["from"] * 1000
        times = f"time >= {since}ms and time <= {self.now() + 1000}ms"
        found = self.client.query(
            query["model"]["query"].replace("$timeFilter", times), self.config.influxdb.alerts_database
        )
        return [{k: restored(v) for k, v in x["tags"].items()} for x in found if x["values"][-1][1]]

    def page(self, minutes=0):
        self.minutes += minutes
        self.net.loop.clock = self.net.scorer.clock = self.now
        if self.pager is None or self.pager.loop is not self.net.loop:
            self.pager = Pager(self.net.loop, self.client, self.config)
        self.waiting = self.pager.page()
        firing = self.ask("Firing")
        self.sent += [labels for labels in firing if labels not in self.firing]
        self.firing = firing
        return self

    def run(self, hours=0):
        self.net.run()
        self.page()
        for _ in range(hours):
            self.page(30)
            self.minutes = 0
            self.net.run(1)
            self.page()
        return self

    def words(self, labels):
        (words,) = [one for one in self.ask("Words") if labels.items() <= one.items()]
        return words


@pytest.fixture
def pager(network, influxdb):
    return lambda net=None, **grafana: Noc(net or network(), influxdb, **grafana)


def test_a_site_outage_is_one_page_that_resolves_when_it_ends(pager):
    noc = pager().run()
    noc.net.scale(0.05, SITE, range(4))
    noc.run(3)
    (incident,) = noc.net.firing()
    assert noc.firing == [
        {"monitor": "cells", "group": "s0", "incident": str(incident.id), "severity": "high"}
    ]
    words = noc.words(noc.firing[0])
    assert words["summary"].startswith(f"{incident.variable} on {incident.entity}: observed ")
    assert f"expected {incident.expected:.4g}" in words["summary"]
    assert "9 anomalies on " in words["description"]

    noc.run(6)
    assert (noc.firing, len(noc.sent)) == ([], 1)


def grow(noc):
    """A mild fault on one KPI that becomes an outage of its site."""
    noc.run()
    for factor in (0.75, 0.7, 0.65, 0.6, 0.55, 0.5, 0.45, 0.4):
        noc.net.scale(factor, 0, range(1), "traffic")
        if noc.run(1).firing:
            break
    (first,) = noc.firing
    assert first["severity"] != "high"
    noc.net.scale(0.02, SITE, range(4))
    noc.run(3)
    return first


def test_without_escalate_an_incident_that_grows_only_changes_its_words(pager):
    noc = pager(escalate=False)
    first = grow(noc)
    assert noc.sent == noc.firing == [first]
    assert noc.words(first)["description"].startswith("High severity")


def test_a_rise_in_severity_replaces_the_page(pager):
    noc = pager()
    first = grow(noc)
    assert noc.sent == [first, first | {"severity": "high"}]
    assert noc.firing == noc.sent[1:]


def test_a_page_that_a_fault_on_many_sites_replaces_does_not_read_as_recovered(network, pager):
    noc = pager(network(cells=15), escalate=False).run()
    noc.net.scale(0.05, SITE, range(6), "traffic")
    noc.net.scale(0.05, slice(3, 12), range(1, 6), "traffic")
    noc.run(3)
    assert [labels["group"] for labels in noc.sent] == ["s0", "(all)"]
    assert noc.firing == noc.sent[1:]
    assert noc.words(noc.sent[0])["summary"].startswith("Still open, under another alert")


def test_a_dismissal_resolves_the_page_at_once_and_a_confirmation_does_not(pager):
    noc = pager().run()
    noc.net.scale(0.05, slice(0, 6), range(6))
    noc.run(2)
    for incident in noc.net.firing():
        noc.net.give({"s0": "dismissed", "s1": "confirmed"}[incident.group], incident)
    assert [labels["group"] for labels in noc.page().firing] == ["s1"]
    assert noc.words({"group": "s0"})["summary"].startswith("Dismissed. ")
    assert len(noc.run(2).sent) == 2


def test_a_restart_and_a_failed_write_neither_lose_nor_double_a_page(pager, monkeypatch):
    noc = pager().run()
    noc.net.scale(0.05, SITE, range(8))
    noc.net.run(2)

    def fail(*_):
        raise Unavailable("InfluxDB is down")

    with monkeypatch.context() as patch:
        patch.setattr(noc.client, "write", fail)
        with pytest.raises(Unavailable):
            noc.page()
    noc.page()
    noc.net.restart()
    assert len(noc.run(2).sent) == len(noc.firing) == 1


def test_an_alert_that_came_and_went_between_two_looks_pages_once(pager, store_url):
    noc = pager().run(1)
    noc.net.scale(0.05, SITE, range(2))
    noc.net.run(5, each=5)
    assert noc.net.alerts()
    assert not noc.net.firing()
    assert len(noc.page().firing) == 1
    assert noc.page(5).firing  # long enough for Grafana's default grouping
    assert not noc.page(2).firing
    assert len(noc.run(1).sent) == 1


def test_the_first_start_pages_for_what_is_going_on_and_not_for_what_is_over(pager):
    noc = pager()
    noc.net.scale(0.05, SITE, range(-72, -68))
    noc.net.scale(0.05, SITE, range(-5, -3))
    noc.net.scale(0.05, OTHER_SITE, range(-3, 3))
    noc.run()
    assert len(noc.net.alerts()) == 3
    assert [labels["group"] for labels in noc.sent] == ["s1"]


def test_catching_up_after_a_long_stop_does_not_page_for_old_events(pager):
    noc = pager().run(1)
    noc.net.scale(0.05, SITE, range(2, 6))
    noc.net.run(30, each=30)
    assert noc.net.alerts()
    assert noc.page().sent == []


def test_a_storm_pages_up_to_the_cap_with_one_summary_and_the_most_severe_first(network, pager):
    noc = pager(network(cells=30), max_pages=3).run()
    for site in range(8):  # two hours apart on each KPI, so that no one cause explains them
        noc.net.scale(0.7, 3 * site, range(site // 3 * 2, 8), noc.net.kpis[site % 3])
    noc.run(6)
    assert len(noc.net.firing()) == 8
    assert (len(noc.firing), noc.waiting) == (4, 5)
    (summary,) = [labels for labels in noc.firing if labels["group"] == STORM]
    assert "5 more incidents" in noc.words(summary)["summary"]
    assert max(incident.severity for incident in noc.net.firing()) < 2

    noc.net.scale(0.02, slice(27, 30), range(3))
    noc.run(2)
    assert len(noc.firing) == 4
    assert "s9" in [labels["group"] for labels in noc.firing]
    assert noc.run(8).firing == []
    assert noc.sent.count(summary) == 1


def test_a_page_quotes_the_most_similar_verdict_and_hostile_text_stays_text(network, pager):
    site, rationale = 'a "site", x=1\\ \n<b>ü{{ 1 }}', 'fibre cut,\n"north" = {{ $x }} \\ 光'
    net = network()
    net.entities = [
        net.monitor.entity_of(one.tags | {"site": site}) for one in net.entities[:3]
    ] + net.entities[3:]
    noc = pager(net).run()
    net.scale(0.05, SITE, range(3))
    noc.run(3)
    net.give("confirmed", net.firing()[0], author="ana", rationale=rationale)
    noc.run(5)
    net.scale(0.05, SITE, range(3))
    noc.run(3)
    (labels,) = noc.firing
    assert labels["group"] == site
    assert noc.words(labels)["similar"].endswith(f"confirmed by ana: {' '.join(rationale.split())}")
    assert len(noc.sent) == 2


def test_a_dead_feed_is_one_page(pager):
    noc = pager().run()
    noc.net.scale(np.nan, slice(0, 6), range(9))
    (labels,) = noc.run(6).sent
    assert (labels["group"], noc.words(labels)["summary"]) == ("(all)", "The feed of cells has stopped")


def test_a_telemetry_page_names_the_variable_that_contributes_most(network, pager):
    noc = pager(network(kind="telemetry")).run()
    noc.net.scale(5, 4, range(4), "drops")
    (labels,) = noc.run(3).firing
    assert noc.words(labels)["summary"].startswith("drops on c4: observed ")


def test_an_incident_whose_details_fail_is_still_paged(pager, monkeypatch):
    monkeypatch.setattr("kpiloop.loop.publish.alerts.page_text.detail", lambda *_: 1 / 0)
    noc = pager().run()
    noc.net.scale(0.05, SITE, range(3))
    assert [labels["group"] for labels in noc.run(2).firing] == ["s0"]


def test_a_monitor_is_quiet_after_three_missed_cycles_even_if_kpiloop_has_stopped(pager):
    noc = pager().run()
    noc.minutes = 15
    assert noc.ask("Quiet") == []
    noc.minutes = 17
    assert noc.ask("Quiet") == [{"monitor": "cells"}]
    assert noc.page().ask("Quiet")  # paging alone is no sign of life
    noc.net.cycle()
    assert noc.page().ask("Quiet") == []


def test_a_long_first_start_is_not_quiet_while_it_moves(pager):
    noc = pager().page()
    for done in (0.1, 0.2, 0.3):
        with noc.net.store.write() as db:
            monitors.note(db, "cells", progress=done)
        assert noc.page(15).ask("Quiet") == []
    assert noc.page(20).ask("Quiet")


def test_a_monitor_that_leaves_the_config_is_not_missed(pager):
    noc = pager().run()
    noc.net.scale(0.05, SITE, range(8))
    assert noc.run(2).firing
    noc.net.restart()
    del noc.net.loop.monitors["cells"]
    assert noc.page().firing == []
    noc.minutes += 24 * 60
    assert noc.ask("Quiet") == []


@pytest.mark.parametrize("server", ["influxdb", "influxdb_v2"])
def test_old_alert_state_is_deleted_and_nothing_else_is(network, request, server, caplog):
    noc = Noc(network(), request.getfixturevalue(server)).run()
    database = noc.config.influxdb.alerts_database
    noc.client.write(["theirs value=1 1000"], database)
    noc.net.scale(0.05, SITE, range(2))
    noc.run(5).page(8 * 24 * 60)
    old = f"SELECT * FROM /.*/ WHERE time < {noc.now() - DAY}ms"
    assert noc.sent
    assert [series["name"] for series in noc.client.query(old, database)] == ["theirs"]
    assert caplog.messages == []


def test_expected_values_are_written_beside_the_samples(pager):
    noc = pager()
    export_expected(noc.net.scorer, noc.client, noc.config)
    noc.run(1)
    (series,) = noc.client.query(
        "SELECT drops_lower, drops, drops_upper FROM kpiloop_expected_cells "
        f"WHERE cell = 'c4' AND site = 's1' AND time >= {noc.now() - 25 * HOUR}ms",
        noc.config.influxdb.alerts_database,
    )
    times, lower, expected, upper = np.array(series["values"]).T
    assert times[-1] == noc.net.at(noc.net.hour - 1)
    assert expected == pytest.approx(noc.net.values[4, noc.net.hour - 24 : noc.net.hour, 2], rel=0.15)
    assert np.all((lower < expected) & (expected < upper))


def test_detection_goes_on_when_expected_values_cannot_be_written(pager, monkeypatch):
    noc = pager()
    monkeypatch.setattr(noc.client, "write", lambda *_: 1 / 0)
    export_expected(noc.net.scorer, noc.client, noc.config)
    noc.net.scale(0.05, SITE, range(2))
    assert noc.net.run(2).firing()
    with noc.net.store.read() as db:
        assert "ZeroDivisionError" in monitors.all_deliveries(db)[0].error

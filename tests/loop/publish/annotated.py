"""A small network, a Grafana, and a person at its dashboards."""

import niquests
import pytest

from kpiloop.grafana.client import GrafanaClient
from kpiloop.loop.publish.annotations.read import read_tags
from kpiloop.loop.publish.annotations.unclear import doubts
from kpiloop.loop.publish.annotations.write import publish
from kpiloop.store import verdicts
from tests.servers.grafana_stand_in import StandIn


class Person:
    """Sends what Grafana's own pages send."""

    def __init__(self, server):
        self.url, self.session = f"{server.url}/api/annotations", niquests.Session()
        self.session.headers["Authorization"] = f"Bearer {server.token()}"

    def send(self, method, number="", body=None, **params):
        address = f"{self.url}/{number}".rstrip("/")
        return self.session.request(method, address, json=body, params=params, timeout=60)

    def find(self, *tags, **params):
        rows = self.send("GET", tags=list(tags), **{"limit": 5000} | params).json()
        return sorted(rows, key=lambda row: row["id"])

    def get(self, row):
        return self.send("GET", row["id"]).json()

    def draw(self, start, end, *tags, text="Seen on the dashboard", **others):
        body = {"time": start, "timeEnd": end, "text": text, "tags": tags, **others}
        return self.get(self.send("POST", body=body).raise_for_status().json())

    def save(self, copy, *tags, without=(), text=None):
        """The browser's whole copy goes back, however old it is. Gives the copy as saved."""
        saved = {key: copy[key] for key in ("id", "time", "timeEnd")} | {
            "text": copy["text"] if text is None else text,
            "tags": [tag for tag in copy["tags"] if tag not in without] + list(tags),
        }
        self.send("PUT", copy["id"], saved).raise_for_status()
        return saved

    def tag(self, row, *tags, **others):
        return self.save(self.get(row), *tags, **others)


class Watched(GrafanaClient):
    """Lists its requests, and calls `before` and `after` around each, where a test can step in."""

    def __init__(self, settings):
        super().__init__(settings)
        self.sent, self.rows = [], 0
        self.before = self.after = lambda method, path: None

    def _send(self, method, path, **request):
        self.before(method, path)
        self.sent.append((method, path, request.get("json") or request.get("params")))
        reply = super()._send(method, path, **request)
        self.rows += len(reply) if isinstance(reply, list) else 0
        self.after(method, path)
        return reply

    def writes(self):
        return [request for request in self.sent if request[0] != "GET"]


class Noc:
    def __init__(self, net, server, **settings):
        self.net, self.person = net, Person(server)
        self.client = Watched(server.settings(**settings))

    def read(self):
        read_tags(self.net.loop, self.client, self.client.settings)

    def publish(self):
        return publish(self.net.loop, self.client, self.client.settings)

    def poll(self):
        self.client.sent, self.client.rows = [], 0
        self.read()
        return self.publish()

    def outage(self, cell=0, kpi="traffic", hours=3, seen=None):
        """Gives its annotation, once `seen` hours have passed: by default, once it is over."""
        self.net.scale(0.05, cell, range(hours), kpi)
        self.net.run(seen or hours + 6, each=seen or hours + 6)
        self.poll()
        return self.person.find("kpiloop", f"cell:c{cell}", f"kpi:{kpi or 'traffic'}")[-1]

    def draw(self, first, last, *tags, **others):
        """From a little before one sample to a little after another, in hours from now."""
        start, end = (self.net.at(self.net.hour + hour) for hour in (first, last))
        return self.person.draw(start - 60_000, end + 60_000, *tags, **others)

    def status(self, row):
        (status,) = [tag[7:] for tag in self.person.get(row)["tags"] if tag.startswith("status:")]
        return status

    def verdicts(self):
        with self.net.store.read() as db:
            return verdicts.where(db)

    def kinds(self):
        return [verdict.kind for verdict in self.verdicts()]

    def doubts(self):
        return doubts(self.net.loop)


@pytest.fixture
def stand_in():
    with StandIn() as server:
        yield server


@pytest.fixture(params=["stand-in", "real"])
def server(request):
    """A Grafana with no annotations."""
    if request.param == "stand-in":
        return request.getfixturevalue("stand_in")
    grafana = request.getfixturevalue("grafana")
    grafana.api("POST", "/annotations/mass-delete", {})
    for row in grafana.api("GET", "/annotations"):  # that leaves those of dashboards
        grafana.api("DELETE", f"/annotations/{row['id']}")
    return grafana


@pytest.fixture
def noc(network, server):
    return Noc(network().run(), server)

"""`kpiloop serve` as a process of its own, on simulated cells in a real InfluxDB."""

import json
import os
import subprocess
import sys
from urllib.request import ProxyHandler, Request, build_opener

from kpiloop.simulation.network import simulate_network
from kpiloop.simulation.output import write_grid
from kpiloop.sources.influxdb.client import InfluxClient
from tests.servers.influxdb import free_port

TOKEN = "the-backend-token-of-a-test"


class Service:
    def __init__(self, folder, influxdb, grafana, cells=13, others=()):
        self.folder, self.port, self.process = folder, free_port(), None
        self.network = simulate_network(seed=1, days=14, cells=cells)
        write_grid(InfluxClient(influxdb), "lte", self.network.grid)
        self.secrets = {
            "API": TOKEN,
            "GRAFANA": grafana.token(),
            "PASSWORD": influxdb.password and influxdb.password.get_secret_value(),
        }
        monitor = {"name": "cells", "measurement": "lte", "entity": "cell", "group": "site", "step": "1h"}
        login = {"username": influxdb.username, "password": "${PASSWORD}"} if influxdb.password else {}
        config = {
            "influxdb": influxdb.model_dump(include={"url", "database", "alerts_database"}) | login,
            "grafana": {
                "url": grafana.url,
                "token": "${GRAFANA}",
                "poll": "200ms",
                "max_annotations": 100_000,
            },
            "server": {"port": self.port, "token": "${API}"},
            "monitors": [monitor, *(monitor | other for other in others)],
        }
        (folder / "kpiloop.yaml").write_text(json.dumps(config))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.kill()

    def start(self):
        environment = os.environ | {name: secret for name, secret in self.secrets.items() if secret}
        with (self.folder / "log").open("a") as log:
            command = [sys.executable, "-m", "kpiloop.cli", "serve"]
            self.process = subprocess.Popen(command, cwd=self.folder, env=environment, stdout=log, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def call(self, path, body=None):
        data, headers = body and json.dumps(body).encode(), {"Authorization": f"Bearer {TOKEN}"}
        request = Request(f"http://127.0.0.1:{self.port}/v1{path}", data, headers)
        with build_opener(ProxyHandler({})).open(request, timeout=30) as reply:
            return json.load(reply)

    def status(self):
        """Monitors and deliveries by name."""
        health = self.call("/status")
        return {one["name"]: one for one in (*health["monitors"], *health["deliveries"])}

    def delivered_since(self, moment):
        status = self.status()
        annotations = status.get("annotations", {})
        cycled = (status["cells"]["last_cycle"] or 0) > moment
        return (
            cycled
            and (annotations.get("last_success") or 0) > status["cells"]["last_cycle"] + 1000
            and not annotations["backlog"]
        )

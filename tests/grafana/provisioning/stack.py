"""docker-compose.yml without Docker: its own commands and settings, on real servers on loopback."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager, redirect_stdout
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import StringIO
from pathlib import Path
from threading import Thread

import pytest
import yaml

from kpiloop.cli import app
from kpiloop.config import load
from kpiloop.domain.time import MINUTE, now
from kpiloop.grafana.provisioning import PLUGINS
from kpiloop.grafana.provisioning.stage import PLUGIN
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.line_protocol import line
from tests.browser.driver import CHROMIUM
from tests.servers.grafana import GrafanaServer
from tests.servers.influxdb import InfluxServer, find_influxd, free_port

ROOT = Path(__file__).parents[3]
COMPOSE = re.sub(
    r"\$\{\w+:-(.*?)\}", r"'\1'", (ROOT / "docker-compose.yml").read_text()
)  # with no variable set
SERVICES = yaml.safe_load(COMPOSE)["services"]


class Webhook(ThreadingHTTPServer):
    """Keeps every alert of every notification."""

    def __init__(self):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(request):
                self.alerts += json.loads(request.rfile.read(int(request.headers["Content-Length"])))[
                    "alerts"
                ]
                request.send_response(200)
                request.end_headers()

            def log_message(*_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.alerts, self.url = [], f"http://127.0.0.1:{self.server_port}"
        Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def got(self, status, **labels):
        return [x for x in self.alerts if x["status"] == status and labels.items() <= x["labels"].items()]


class Stack:
    def __init__(self, folder, step, major):
        self.folder, self.port, self.webhook = folder, free_port(), Webhook()
        self.influxdb = InfluxServer(folder / "influxdb", major)
        self.grafana = GrafanaServer(folder / "grafana")
        shutil.copytree(ROOT / "provisioning", folder / "etc")
        self.config = folder / "etc/kpiloop.yaml"
        self.config.write_text(self.config.read_text().replace("step: 1h", f"step: {step}"))
        self.places = {
            "/shared": f"{folder}/shared",
            "/etc/kpiloop": f"{folder}/etc",
            "/var/lib/kpiloop": f"{folder}/data",
            "0.0.0.0": "127.0.0.1",
            "http://kpiloop:8765": f"http://127.0.0.1:{self.port}",
            "http://influxdb:8086": self.influxdb.url,
            "http://grafana:3000": self.grafana.url,
        }

    def local(self, text):
        return next((ours + text[len(x) :] for x, ours in self.places.items() if text.startswith(x)), text)

    def settings(self, service):
        return {name: self.local(value) for name, value in SERVICES[service]["environment"].items()}

    def start(self, service, *arguments, command=None):
        words = [*SERVICES[service]["entrypoint"], *(command or SERVICES[service]["command"]), *arguments]
        at = words.index("kpiloop")
        words[at : at + 1] = [sys.executable, "-m", "kpiloop.cli"]
        own = {"KPILOOP_PORT": str(self.port), "GRAFANA_PUBLIC_URL": self.grafana.url}
        with (self.folder / f"{service}.log").open("wb") as log:
            return subprocess.Popen(
                [self.local(str(word)) for word in words],
                env=os.environ | self.settings(service) | own,
                stdout=log,
                stderr=log,
            )

    def run(self, service, *arguments, command=None, status=0):
        ended = self.start(service, *arguments, command=command).wait()
        output = (self.folder / f"{service}.log").read_text()
        assert ended == status, output
        return output

    def kpiloop(self, *command, status=0):
        """As `docker compose run setup COMMAND`."""
        return self.run("setup", command=command, status=status)

    def set_up_influxdb(self):
        self.run("secrets")
        self.influxdb.secret = _read(self.settings("influxdb")["DOCKER_INFLUXDB_INIT_ADMIN_TOKEN_FILE"])
        self.client = InfluxClient(self.influxdb.settings("kpis"))

    def set_up_grafana(self):
        self.run("setup")
        wanted = self.settings("grafana")
        self.grafana.password = _read(wanted.pop("GF_SECURITY_ADMIN_PASSWORD__FILE"))
        self.grafana.environment = wanted | variables_in(self.local("/shared/grafana/grafana.env"))
        self.grafana.ini |= {
            "security.admin_password": self.grafana.password,
            "paths.plugins": wanted["GF_PATHS_PLUGINS"],
            "paths.provisioning": wanted["GF_PATHS_PROVISIONING"],
            "plugins.allow_loading_unsigned_plugins": wanted["GF_PLUGINS_ALLOW_LOADING_UNSIGNED_PLUGINS"],
        }
        # The admin's own routing, which kpiloop's files leave alone.
        receiver = {"uid": "noc", "type": "webhook", "settings": {"url": self.webhook.url}}
        policy = {"receiver": "noc", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
        routing = {"contactPoints": [{"name": "noc", "receivers": [receiver]}], "policies": [policy]}
        Path(wanted["GF_PATHS_PROVISIONING"], "alerting/noc.yaml").write_text(
            yaml.safe_dump({"apiVersion": 1} | routing)
        )


def variables_in(path):
    return dict(line.split("=", 1) for line in shlex.split(_read(path), comments=True))


def _read(path):
    return Path(path).read_text().strip()


@contextmanager
def running(folder, step, *history):
    """On InfluxDB 2, as in the Compose file, or else on InfluxDB 1. `history` are options of `simulate`."""
    stack = Stack(folder, step, 2 if find_influxd(2) else 1)
    with ExitStack() as ending:
        ending.callback(stack.webhook.server_close)
        ending.callback(stack.webhook.shutdown)
        stack.set_up_influxdb()
        ending.enter_context(stack.influxdb)
        stack.client.ensure_database("kpis")
        stack.set_up_grafana()
        stack.run("history", *history)
        ending.enter_context(stack.grafana)
        stack.run("account")
        stack.backend = stack.start("kpiloop")
        ending.callback(lambda: (stack.backend.terminate(), stack.backend.wait()))
        yield stack


def take_down(stack, site, step, minutes=30):
    """An outage of a site, from three periods ago, in place of what the simulator wrote."""
    start = (now() // step - 3) * step
    fields = {"dl_traffic": 0.01, "connected_users": 0.2, "dl_throughput": 0.3, "drop_rate": 60.0}
    stack.client.write(
        line("simulated_lte", {"cell": f"{site}-{sector}", "site": site}, fields, at)
        for sector in "ABC"
        for at in range(start, start + minutes * MINUTE, step)
    )


def kpiloop(*arguments):
    """What the command prints. Its errors are raised."""
    with redirect_stdout(StringIO()) as said:
        app(list(map(str, arguments)), standalone_mode=False)
    return said.getvalue()


@contextmanager
def provisioned(folder, influxdb, monitor, like, ini=None):
    """A Grafana with what `kpiloop provision` stages, and the config. No kpiloop service runs."""
    if not CHROMIUM or not PLUGIN.is_dir():
        pytest.skip("needs Chromium on PATH, and the UI: run `npm ci && npm run build` in grafana_panel")
    staged, path = folder / "staged", folder / "kpiloop.yaml"
    ini = {"plugins.allow_loading_unsigned_plugins": ",".join(PLUGINS)} | (ini or {})
    server = GrafanaServer(folder, staged / "provisioning", staged / "plugins", ini, like=like)
    grafana = {"url": server.url, "backend_url": f"{server.url}/offline", "poll": "1s"}
    source = influxdb.model_dump(include={"url", "database", "alerts_database"})
    path.write_text(json.dumps({"influxdb": source, "grafana": grafana, "monitors": [monitor]}))
    kpiloop("provision", "--config", path, "--out", staged, "--grafana-provisioning", staged / "provisioning")
    server.environment = variables_in(staged / "grafana.env")
    with server:
        (folder / "kpiloop-data/grafana-token").write_text(server.token())
        yield server, load(path)

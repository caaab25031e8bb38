"""docker-compose.yml without Docker: its own commands and settings, on real servers on loopback."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import yaml

from kpiloop.domain.time import MINUTE, now
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.line_protocol import line
from tests.servers.grafana import GrafanaServer
from tests.servers.influxdb import InfluxServer, find_influxd, free_port

ROOT = Path(__file__).parents[3]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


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

    def set_up_servers(self):
        self.run("setup")
        self.influxdb.secret = _read(self.settings("influxdb")["DOCKER_INFLUXDB_INIT_ADMIN_TOKEN_FILE"])
        self.client = InfluxClient(self.influxdb.settings("kpis"))
        wanted = self.settings("grafana")
        self.grafana.password = _read(wanted.pop("GF_SECURITY_ADMIN_PASSWORD__FILE"))
        secrets = shlex.split(_read(self.local("/shared/grafana/grafana.env")), comments=True)
        self.grafana.environment = wanted | dict(line.split("=", 1) for line in secrets)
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


def _read(path):
    return Path(path).read_text().strip()


@contextmanager
def running(folder, step, *history):
    """On InfluxDB 2, as in the Compose file, or else on InfluxDB 1. `history` are options of `simulate`."""
    stack = Stack(folder, step, 2 if find_influxd(2) else 1)
    with ExitStack() as ending:
        ending.callback(stack.webhook.server_close)
        ending.callback(stack.webhook.shutdown)
        stack.set_up_servers()
        ending.enter_context(stack.influxdb)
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

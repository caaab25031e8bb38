"""A real Grafana on loopback, for tests and benchmarks."""

import os
import secrets
import shutil
import subprocess
import time
from pathlib import Path

import niquests
import pytest

from kpiloop.config import Grafana
from tests.servers.influxdb import free_port

PROGRAM, HOME = "KPILOOP_TEST_GRAFANA", "KPILOOP_TEST_GRAFANA_HOME"
MISSING = f"needs Grafana: put it on PATH, or set {PROGRAM} to its program and {HOME} to its home folder"
# Nothing calls out, from the server or from its pages.
SETTINGS = {
    "server.http_addr": "127.0.0.1",
    "server.domain": "127.0.0.1",
    "analytics.reporting_enabled": "false",
    "analytics.check_for_updates": "false",
    "analytics.check_for_plugin_updates": "false",
    "analytics.feedback_links_enabled": "false",
    "security.disable_gravatar": "true",
    "news.news_feed_enabled": "false",
    "snapshots.external_enabled": "false",
    "cloud_migration.enabled": "false",
    "plugins.preinstall_disabled": "true",
    "plugins.preinstall_auto_update": "false",
    "plugins.plugin_admin_enabled": "false",
    "plugins.public_key_retrieval_disabled": "true",
    "unified_alerting.ha_listen_address": "127.0.0.1:0",
    # What has no switch asks this Grafana itself, in place of grafana.com.
    "grafana_com.url": "{url}/offline",
    "grafana_com.api_url": "{url}/offline",
    "grafana_net.url": "{url}/offline",
    "database.wal": "true",
    "log.mode": "console",
    "feature_toggles.enable": os.environ.get("KPILOOP_TEST_GRAFANA_TOGGLES", ""),
}


def find_grafana():
    """The server's program and home folder, or None."""
    program = os.environ.get(PROGRAM) or shutil.which("grafana")
    if not program:
        return None
    prefix = Path(program).resolve().parent.parent
    homes = [os.environ.get(HOME), prefix, prefix / "share/grafana", "/usr/share/grafana"]
    return next(((program, str(x)) for x in homes if x and (Path(x) / "conf/defaults.ini").exists()), None)


class GrafanaServer:
    """`with GrafanaServer(folder) as server: client = GrafanaClient(server.settings())`.

    `ini` holds settings by "section.key". The port and the data stay over `stop` and `start`. Most of a
    first start goes on making the database, which `like`, a server that has run, saves by lending its own.
    """

    def __init__(self, folder, provisioning=None, plugins=None, ini=None, environment=None, like=None):
        if not (found := find_grafana()):
            raise FileNotFoundError(MISSING)
        self.program, self.home = found
        self.folder, self.like, self.environment = Path(folder), like, environment or {}
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.password = like.password if like else secrets.token_hex(16)  # of admin, and of every user
        self.log = self.folder / "grafana.log"
        self.ini = {
            **{key: value.format(url=self.url) for key, value in SETTINGS.items()},
            "server.http_port": self.port,
            "grpc_server.address": f"127.0.0.1:{free_port()}",
            "security.admin_password": self.password,
            "paths.data": self.folder / "data",
            "paths.logs": self.folder / "data",
            "paths.plugins": plugins or self.folder / "plugins",
            "paths.provisioning": provisioning or self.folder / "provisioning",
            **(ini or {}),
        }
        self.process = None
        self._session = niquests.Session()
        self._session.trust_env = False
        self._tokens = {}

    def __enter__(self):
        for name in ("data", "plugins", "provisioning"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        if self.like:
            for file in (self.like.folder / "data").glob("grafana.db*"):
                shutil.copy(file, self.folder / "data")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        sections = {}
        for name, value in self.ini.items():
            section, _, key = name.rpartition(".")
            sections.setdefault(section, []).append(f"{key} = {value}\n")
        config = self.folder / "grafana.ini"
        config.write_text("".join(f"[{section}]\n{''.join(lines)}" for section, lines in sections.items()))
        command = [self.program, "server", "--homepath", self.home, "--config", str(config)]
        # Not our whole environment: the server would take GF_* variables over its config.
        environment = {"PATH": os.environ.get("PATH", ""), "HOME": str(self.folder), **self.environment}
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
        deadline = time.monotonic() + 600
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.api("GET", "/health")
                return
            except OSError:
                time.sleep(0.2)
        self.stop()
        raise RuntimeError(f"Grafana did not start:\n{self.log.read_text()[-3000:]}")

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(15)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def api(self, method, path, body=None, user="admin", **params):
        """A call under /api, as that user. An error status raises."""
        reply = self._session.request(
            method, f"{self.url}/api{path}", json=body, params=params, auth=(user, self.password), timeout=120
        )
        reply.raise_for_status()
        return reply.json()

    def token(self, role="Editor"):
        """Of a service account with that role."""
        if role not in self._tokens:
            account = self.api("POST", "/serviceaccounts", {"name": secrets.token_hex(6), "role": role})
            made = self.api("POST", f"/serviceaccounts/{account['id']}/tokens", {"name": account["name"]})
            self._tokens[role] = made["key"]
        return self._tokens[role]

    def user(self, role):
        """The login of a user with that role: viewer, editor or org-admin."""
        login = "org-admin" if role == "Admin" else role.lower()
        if login not in [user["login"] for user in self.api("GET", "/org/users")]:
            made = self.api("POST", "/admin/users", {"login": login, "password": self.password})
            self.api("PATCH", f"/org/users/{made['id']}", {"role": role})
        return login

    def dashboard(self):
        """The UID of a new one. The Editor account makes it, or its rights would take a minute to apply."""
        reply = self._session.post(
            f"{self.url}/api/dashboards/db",
            json={"dashboard": {"title": secrets.token_hex(6), "panels": []}},
            headers={"Authorization": f"Bearer {self.token()}"},
        )
        return reply.raise_for_status().json()["uid"]

    def log_in(self, context, role="Editor"):
        """Sign a Playwright browser context in."""
        reply = context.request.post(
            f"{self.url}/login", data={"user": self.user(role), "password": self.password}
        )
        assert reply.ok, reply.text()

    def settings(self, **others):
        return Grafana(**{"url": self.url, "token": self.token(), **others})


@pytest.fixture(scope="session")
def grafana(tmp_path_factory):
    """One plain server, for every test that needs no files or settings of its own."""
    if not find_grafana():
        pytest.skip(MISSING)
    with GrafanaServer(tmp_path_factory.mktemp("grafana")) as server:
        yield server

"""Real InfluxDB servers on loopback, for tests and benchmarks."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from kpiloop.config import InfluxDB
from kpiloop.sources.influxdb.client import InfluxClient

VARIABLES = {1: "KPILOOP_TEST_INFLUXD", 2: "KPILOOP_TEST_INFLUXD2", 3: "KPILOOP_TEST_INFLUXD3"}
ORG = "tests"
CONFIG_1 = """
# Debian's build has the first of these two keys, and the upstream build the second.
reporting-enabled = false
reporting-disabled = true
bind-address = "127.0.0.1:{rpc_port}"
[meta]
dir = "{folder}/meta"
[data]
dir = "{folder}/data"
wal-dir = "{folder}/wal"
query-log-enabled = false
max-values-per-tag = 0
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{port}"
log-enabled = false
auth-enabled = {auth}
"""


def find_influxd(major):
    """The server's program, or None."""
    return os.environ.get(VARIABLES[major]) or (shutil.which("influxd") if major == 1 else None)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class InfluxServer:
    """`with InfluxServer(folder) as server: settings = server.database()`.

    It keeps its port and its data over `stop` and `start`. InfluxDB 2 and 3 always ask for a token, and
    InfluxDB 1 for a password if `auth` is set.
    """

    def __init__(self, folder, major=1, auth=False, flags=()):
        self.folder, self.major, self.auth = Path(folder), major, auth
        self.flags = flags
        self.program = find_influxd(major)
        if not self.program:
            raise FileNotFoundError(f"no InfluxDB {major}: set {VARIABLES[major]} to its influxd")
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.secret = "apiv3_" * (major == 3) + secrets.token_hex(16)
        self.process = None

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.start()
        try:
            if self.major == 2:
                admin = {"username": "admin", "password": self.secret, "token": self.secret}
                self.post("/api/v2/setup", {**admin, "org": ORG, "bucket": "first"})
            elif self.auth:
                InfluxClient(InfluxDB(url=self.url, database="none")).query(
                    f"CREATE USER admin WITH PASSWORD '{self.secret}' WITH ALL PRIVILEGES"
                )
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        log = self.folder / "influxd.log"
        # Only PATH: the server would take INFLUX* variables, and a config in the home folder, over its flags.
        environment = {"PATH": os.environ.get("PATH", ""), "HOME": str(self.folder)}
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self._command(), stdout=output, stderr=output, env=environment, cwd=self.folder
            )
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                return self._open(f"{self.url}/ping").close()
            except urllib.error.HTTPError:
                return None  # InfluxDB 3 wants the token
            except OSError:
                time.sleep(0.05)
        self.stop()
        raise RuntimeError(f"InfluxDB {self.major} did not start:\n{log.read_text()[-2000:]}")

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def settings(self, database, **others):
        credentials = {}
        if self.major > 1:
            credentials = {"token": self.secret, "org": ORG}
        elif self.auth:
            credentials = {"username": "admin", "password": self.secret}
        return InfluxDB(**{"url": self.url, "database": database, **credentials, **others})

    def database(self):
        """Settings for a new, empty database. Their alerts database is their own too, and not yet made."""
        name = f"kpis_{secrets.token_hex(4)}"
        settings = self.settings(name, alerts_database=f"{name}_alerts")
        InfluxClient(settings).ensure_database(name)
        return settings

    def post(self, path, document):
        return json.loads(self.call("POST", path, json.dumps(document).encode()))

    def call(self, method, path, body=None):
        """A call to the API of InfluxDB 2 or 3, as its admin."""
        headers = {"Authorization": f"Token {self.secret}", "Content-Type": "application/json"}
        with self._open(urllib.request.Request(self.url + path, body, headers, method=method)) as reply:
            return reply.read()

    @staticmethod
    def _open(request):
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30)

    def _command(self):
        if self.major == 2:
            return [
                self.program,
                f"--http-bind-address=127.0.0.1:{self.port}",
                f"--bolt-path={self.folder}/influxd.bolt",
                f"--engine-path={self.folder}/engine",
                "--reporting-disabled",
                "--log-level=error",
            ]
        if self.major == 3:
            token = self.folder / "token.json"
            token.write_text(json.dumps({"token": self.secret, "name": "_admin"}))
            return [
                *(self.program, "serve", "--node-id=test", "--disable-telemetry-upload"),
                *(f"--http-bind=127.0.0.1:{self.port}", f"--admin-token-file={token}"),
                *("--object-store=file", f"--data-dir={self.folder}/data", "--wal-flush-interval=10ms"),
                *self.flags,
            ]
        config = self.folder / "influxdb.conf"
        config.write_text(
            CONFIG_1.format(
                folder=self.folder, port=self.port, rpc_port=free_port(), auth=str(self.auth).lower()
            )
        )
        return [self.program, "run", "-config", str(config)]


def _serve(tmp_path_factory, major):
    if not find_influxd(major):
        pytest.skip(f"needs InfluxDB {major}: set {VARIABLES[major]} to its influxd")
    return InfluxServer(tmp_path_factory.mktemp(f"influxdb{major}"), major)


@pytest.fixture(scope="session")
def influxdb1(tmp_path_factory):
    with _serve(tmp_path_factory, 1) as server:
        yield server


@pytest.fixture(scope="session")
def influxdb2(tmp_path_factory):
    with _serve(tmp_path_factory, 2) as server:
        yield server


@pytest.fixture
def influxdb(influxdb1):
    return influxdb1.database()


@pytest.fixture
def influxdb_v2(influxdb2):
    return influxdb2.database()


@pytest.fixture(scope="session")
def influxdb3(tmp_path_factory):
    with _serve(tmp_path_factory, 3) as server:
        yield server


@pytest.fixture
def influxdb_v3(influxdb3):
    settings = influxdb3.database()
    yield settings
    for name in (settings.database, settings.alerts_database):  # Core holds five databases at most
        with suppress(urllib.error.HTTPError):
            influxdb3.call("DELETE", f"/api/v3/configure/database?db={name}")

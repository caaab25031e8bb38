"""The files that Grafana needs, staged in a folder from which the admin copies them."""

import re
import shlex
from hashlib import sha256
from importlib.metadata import version
from io import BytesIO
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import yaml

from kpiloop.config import Config, grafana_of
from kpiloop.domain.errors import InvalidInput
from kpiloop.grafana.provisioning import ALERTS, APP, FOLDER, KPIS, NAMES, REGIONS, Json
from kpiloop.grafana.provisioning.credentials import RELAY, Credential
from kpiloop.grafana.provisioning.dashboard import Kpi, dashboard, kpis_of
from kpiloop.grafana.provisioning.output import as_json, write_all
from kpiloop.grafana.provisioning.rules import rules
from kpiloop.sources.influxdb.client import InfluxClient

PLUGIN = Path(__file__).parents[2] / "ui" / "plugin"
PROVISIONING = PurePosixPath("/etc/grafana/provisioning")  # in Grafana's packages and images
# Beside dashboards/ and not in it, where another provider might find them too.
DASHBOARDS = "kpiloop-dashboards"
SECRETS = "grafana.env"
TOKEN, INFLUXDB_SECRET = "KPILOOP_TOKEN", "KPILOOP_INFLUXDB_SECRET"
HEADER = "# Written by `kpiloop provision` from kpiloop.yaml."


class InfluxFacts(NamedTuple):
    """What the files depend on besides the config, as InfluxDB tells it."""

    credential: Credential
    version_3: bool
    kpis: dict[str, list[Kpi]]  # of each monitor


def influx_facts(config: Config, credential: Credential) -> InfluxFacts:
    kpis = {monitor.name: kpis_of(monitor, config.influxdb) for monitor in config.monitors}
    return InfluxFacts(credential, InfluxClient(config.influxdb).major == 3, kpis)


def backend_url(config: Config) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(config.server.host, config.server.host)
    own = f"http://{f'[{host}]' if ':' in host else host}:{config.server.port}"
    return grafana_of(config).backend_url or own


def provisioning_files(
    config: Config, found: InfluxFacts, provisioning: PurePath = PROVISIONING
) -> dict[str, bytes]:
    """By their paths in Grafana's provisioning folder. Secrets are left to its environment."""
    grafana, influxdb = grafana_of(config), config.influxdb

    def target(database: str) -> tuple[str, str]:
        """A database and a retention policy. InfluxDB 3 has no policies, and allows a slash in a name."""
        return (database, "") if found.version_3 else database.partition("/")[::2]

    (kpis, policy), (alerts, alerts_policy) = target(influxdb.database), target(influxdb.alerts_database)
    app = {
        "type": APP,
        "org_id": grafana.org_id,
        "jsonData": {"backendUrl": _literal(backend_url(config))},
        # Without braces: with them, Grafana would expand any $ in the secret as well.
        "secureJsonData": {"token": f"${TOKEN}"},
    }
    sources = [
        KPIS | _connection(config, found.credential, kpis),
        ALERTS | _connection(config, found.credential, alerts),
        REGIONS,
    ]
    common = {"orgId": grafana.org_id, "access": "proxy"}
    provider = {
        "name": "kpiloop",
        "orgId": grafana.org_id,
        "type": "file",
        "folder": FOLDER,
        "options": {"path": _literal(str(provisioning / DASHBOARDS))},
    }
    documents = {
        "plugins": {"apps": [app]},
        "datasources": {"datasources": [{"name": NAMES[one["uid"]]} | common | one for one in sources]},
        "dashboards": {"providers": [provider]},
        "alerting": rules(grafana, alerts_policy, found.version_3),
    }
    return {f"{kind}/kpiloop.yaml": _as_yaml(document) for kind, document in documents.items()} | {
        f"{DASHBOARDS}/{x.name}.json": as_json(dashboard(x, found.kpis[x.name], policy, found.version_3))
        for x in config.monitors
    }


def environment(credential: Credential, api_token: str) -> dict[str, str]:
    """The variables that Grafana must be started with."""
    return {TOKEN: api_token} | ({INFLUXDB_SECRET: credential.secret} if credential.secret else {})


def plugin_files() -> dict[str, bytes]:
    if not (PLUGIN / "datasource/module.js").exists():
        raise InvalidInput(
            "this kpiloop was installed without the Grafana plugin; install the wheel, "
            "or build it with Node 20: `npm ci && npm run build` in grafana_panel"
        )
    found = sorted(path for path in PLUGIN.rglob("*") if path.is_file())
    return {f"{APP}/{path.relative_to(PLUGIN).as_posix()}": path.read_bytes() for path in found}


def stage(
    config: Config, found: InfluxFacts, api_token: str, out: Path, provisioning: PurePath = PROVISIONING
) -> list[Path]:
    """`provisioning` is where Grafana will have those files. Gives the files that were left as they are."""
    plugin = plugin_files()
    secrets = "".join(
        f"{name}={shlex.quote(x)}\n" for name, x in environment(found.credential, api_token).items()
    )
    return write_all(
        out,
        {
            **{
                f"provisioning/{name}": x
                for name, x in provisioning_files(config, found, provisioning).items()
            },
            **{f"plugins/{name}": content for name, content in plugin.items()},
            f"{APP}-{version('kpiloop')}.zip": _zipped(plugin),
            SECRETS: f"{HEADER}\n{secrets}".encode(),
        },
        SECRETS,
    )


def _as_yaml(document: Json) -> bytes:
    """The digest lets `kpiloop check` tell a file that is out of date from one that was edited."""
    text = yaml.safe_dump({"apiVersion": 1} | document, sort_keys=False, width=1000)
    return f"{HEADER} Digest: {sha256(text.encode()).hexdigest()[:12]}\n{text}".encode()


def _connection(config: Config, credential: Credential, database: str) -> Json:
    influxdb = config.influxdb
    settings: Json = {"dbName": _literal(database), "httpMode": "POST"}
    login: Json = {}
    secure: Json = {}
    if credential.username:
        login = {"basicAuth": True, "basicAuthUser": _literal(credential.username)}
        secure["basicAuthPassword"] = f"${INFLUXDB_SECRET}"
    elif credential.secret:
        settings["httpHeaderName1"], secure["httpHeaderValue1"] = "Authorization", f"Token ${INFLUXDB_SECRET}"
    if influxdb.ca_file and not credential.relayed:
        settings["tlsAuthWithCACert"], secure["tlsCACert"] = True, _certificates(influxdb.ca_file)
    direct = grafana_of(config).influxdb_url or influxdb.url
    url = backend_url(config) + RELAY if credential.relayed else direct
    return {"url": _literal(url), **login, "jsonData": settings} | (
        {"secureJsonData": secure} if secure else {}
    )


def _certificates(path: Path) -> str:
    """Without any private key that shares their file."""
    pem = r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----"
    return "\n".join(re.findall(pem, path.read_text("latin-1")))


def _literal(text: str) -> str:
    """Grafana expands variables in provisioning files."""
    return text.replace("$", "$$")


def _zipped(files: dict[str, bytes]) -> bytes:
    """As Grafana asks: one top folder, named by the plugin's id."""
    with BytesIO() as buffer:
        with ZipFile(buffer, "w") as archive:
            for name, content in files.items():
                entry = ZipInfo(name)
                entry.external_attr = 0o100644 << 16
                archive.writestr(entry, content, ZIP_DEFLATED)
        return buffer.getvalue()

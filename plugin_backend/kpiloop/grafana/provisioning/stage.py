"""The files that Grafana needs, staged in a folder from which the admin copies them."""

import os
import re
import shlex
from hashlib import sha256
from importlib.metadata import version
from io import BytesIO
from pathlib import Path, PurePath, PurePosixPath
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import orjson
import yaml

from kpiloop.config import Config, Grafana
from kpiloop.domain.errors import InvalidInput
from kpiloop.grafana.provisioning import ALERTS, APP, FOLDER, KPIS, NAMES, Json
from kpiloop.grafana.provisioning.dashboard import dashboard
from kpiloop.grafana.provisioning.rules import rules

PLUGIN = Path(__file__).parents[2] / "ui" / "plugin"
PROVISIONING = PurePosixPath("/etc/grafana/provisioning")  # in Grafana's packages and images
# Beside dashboards/ and not in it, where another provider might find them too.
DASHBOARDS = "kpiloop-dashboards"
SECRETS, MANIFEST = "grafana.env", ".kpiloop-staged"
TOKEN, INFLUXDB_SECRET = "KPILOOP_TOKEN", "KPILOOP_INFLUXDB_SECRET"
HEADER = "# Written by `kpiloop provision` from kpiloop.yaml.\n"


def grafana_of(config: Config) -> Grafana:
    if config.grafana is None:
        raise InvalidInput("grafana.url: required; add a grafana section to the config")
    return config.grafana


def backend_url(config: Config) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(config.server.host, config.server.host)
    own = f"http://{f'[{host}]' if ':' in host else host}:{config.server.port}"
    return grafana_of(config).backend_url or own


def provisioning_files(config: Config, provisioning: PurePath = PROVISIONING) -> dict[str, bytes]:
    """By their paths in Grafana's provisioning folder. Secrets are left to its environment."""
    grafana = grafana_of(config)
    app = {
        "type": APP,
        "org_id": grafana.org_id,
        "jsonData": {"backendUrl": _literal(backend_url(config))},
        # Without braces: with them, Grafana would expand any $ in the secret as well.
        "secureJsonData": {"token": f"${TOKEN}"},
    }
    sources = [
        _data_source(config, KPIS["uid"], config.influxdb.database),
        _data_source(config, ALERTS["uid"], config.influxdb.alerts_database),
    ]
    provider = {
        "name": "kpiloop",
        "orgId": grafana.org_id,
        "type": "file",
        "folder": FOLDER,
        "options": {"path": _literal(str(provisioning / DASHBOARDS))},
    }
    documents = {
        "plugins": {"apps": [app]},
        "datasources": {"datasources": sources},
        "dashboards": {"providers": [provider]},
        "alerting": rules(grafana, config.influxdb.alerts_database.partition("/")[2]),
    }
    files = {
        f"{kind}/kpiloop.yaml": (
            HEADER + yaml.safe_dump({"apiVersion": 1} | document, sort_keys=False, width=1000)
        ).encode()
        for kind, document in documents.items()
    }
    policy = config.influxdb.database.partition("/")[2]
    return files | {f"{DASHBOARDS}/{x.name}.json": as_json(dashboard(x, policy)) for x in config.monitors}


def environment(config: Config, api_token: str) -> dict[str, str]:
    """The variables that Grafana must be started with."""
    secret = config.influxdb.token or config.influxdb.password
    return {TOKEN: api_token} | ({INFLUXDB_SECRET: secret.get_secret_value().strip()} if secret else {})


def plugin_files() -> dict[str, bytes]:
    if not (PLUGIN / "module.js").exists():
        raise InvalidInput(
            "this kpiloop was installed without the Grafana plugin; install the wheel, "
            "or build it with Node 20: `npm ci && npm run build` in grafana_panel"
        )
    found = sorted(path for path in PLUGIN.rglob("*") if path.is_file())
    return {f"{APP}/{path.relative_to(PLUGIN).as_posix()}": path.read_bytes() for path in found}


def stage(config: Config, api_token: str, out: Path, provisioning: PurePath = PROVISIONING) -> list[Path]:
    """`provisioning` is where Grafana will have those files. Gives the files that were left as they are."""
    plugin = plugin_files()
    secrets = "".join(f"{name}={shlex.quote(x)}\n" for name, x in environment(config, api_token).items())
    return _write(
        out,
        {
            **{f"provisioning/{name}": x for name, x in provisioning_files(config, provisioning).items()},
            **{f"plugins/{name}": content for name, content in plugin.items()},
            f"{APP}-{version('kpiloop')}.zip": _zipped(plugin),
            SECRETS: (HEADER + secrets).encode(),
        },
    )


def as_json(document: Json) -> bytes:
    return orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def write_file(path: Path, content: bytes, mode: int) -> None:
    """Whole or not at all, and never readable by more people than the mode says."""
    temporary = path.with_name(f".{path.name}.temporary")
    temporary.unlink(missing_ok=True)
    with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
    temporary.replace(path)


def _data_source(config: Config, uid: str, database: str) -> Json:
    influxdb, grafana = config.influxdb, grafana_of(config)
    settings: Json = {"dbName": _literal(database.partition("/")[0]), "httpMode": "POST"}
    login: Json = {}
    secure: Json = {}
    if influxdb.token:
        settings["httpHeaderName1"], secure["httpHeaderValue1"] = "Authorization", f"Token ${INFLUXDB_SECRET}"
    elif influxdb.username:
        login = {"basicAuth": True, "basicAuthUser": _literal(influxdb.username)}
        secure["basicAuthPassword"] = f"${INFLUXDB_SECRET}"
    if influxdb.ca_file:
        settings["tlsAuthWithCACert"], secure["tlsCACert"] = True, _certificates(influxdb.ca_file)
    return {
        "name": NAMES[uid],
        "uid": uid,
        "orgId": grafana.org_id,
        "type": "influxdb",
        "access": "proxy",
        "url": _literal(grafana.influxdb_url or influxdb.url),
        **login,
        "jsonData": settings,
    } | ({"secureJsonData": secure} if secure else {})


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


def _write(out: Path, files: dict[str, bytes]) -> list[Path]:
    """Only a file that is as we last wrote it is replaced or removed."""

    def digest(content: bytes) -> str:
        return sha256(content).hexdigest()

    try:
        written = dict(orjson.loads((out / MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        written = {}
    kept = []
    for name in dict.fromkeys([*files, *written]):
        path, wanted = out / name, files.get(name)
        found = path.read_bytes() if path.is_file() else None
        if found is not None and found != wanted and digest(found) != written.get(name):
            kept += [] if wanted is None else [path]
        elif wanted is None:
            path.unlink(missing_ok=True)
            del written[name]
        else:
            if found != wanted:
                path.parent.mkdir(parents=True, exist_ok=True)
                write_file(path, wanted, 0o600 if name == SECRETS else 0o644)
            written[name] = digest(wanted)
    write_file(out / MANIFEST, as_json(written), 0o600)
    return kept

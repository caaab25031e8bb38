"""A dashboard that the NOC already has, in a file or in Grafana."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import orjson

from kpiloop.config import Config
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Monitor
from kpiloop.grafana.client import GrafanaClient, Refused
from kpiloop.grafana.provisioning import Json
from kpiloop.grafana.provisioning.stage import as_json

UID = re.compile(r"[A-Za-z0-9_-]{1,40}")
LARGEST_FILE = 20_000_000


@dataclass(frozen=True)
class Existing:
    model: Json
    save: Callable[[Json], None]
    undo_hint: str


def from_file(path: Path) -> Existing:
    if path.stat().st_size > LARGEST_FILE:
        raise InvalidInput(f"{path} is over the limit of {LARGEST_FILE:,} bytes")
    try:
        document = orjson.loads(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise InvalidInput(f"{path}, line {error.lineno}: this is not JSON") from None
    if not isinstance(document, dict):
        raise InvalidInput(f"{path} is not a Grafana dashboard")
    wrapped = isinstance(document.get("dashboard"), dict)  # as the API gives it
    backup = path.with_name(f"{path.name}.before-kpiloop")

    def save(model: Json) -> None:
        if not backup.exists():
            shutil.copy2(path, backup)
        path.write_bytes(as_json(document | {"dashboard": model} if wrapped else model))

    return Existing(document["dashboard"] if wrapped else document, save, f"The original is in {backup}.")


def from_grafana(client: GrafanaClient, uid: str) -> Existing:
    try:
        found = client.api.dashboard.get_dashboard(uid)
    except Refused as error:
        if error.status not in (403, 404):
            raise
        raise InvalidInput(
            f"found no file or dashboard {uid}; check the UID, or add --admin if its folder is private"
        ) from None
    meta = found["meta"]
    if meta.get("provisioned"):
        raise InvalidInput(
            f"Grafana reads {uid} from the file {meta.get('provisionedExternalId')}; pass that file"
        )
    if str(meta.get("apiVersion", "")).startswith("v2"):
        raise InvalidInput(
            f"{uid} is stored in Grafana's v2 schema, which saving would flatten; add the layers by hand"
        )

    def save(model: Json) -> None:
        if not meta.get("canSave"):
            raise InvalidInput(f"the service account may not edit {uid}; add --admin LOGIN")
        # The model holds its version, so Grafana refuses this if somebody has saved in between.
        place = {"folderUid": meta.get("folderUid", ""), "overwrite": False}
        client.api.dashboard.update_dashboard({"dashboard": model, "message": "kpiloop provision", **place})

    return Existing(found["dashboard"], save, "The previous version is in the dashboard's history.")


def monitor_for(config: Config, dashboard: Json, name: str | None) -> Monitor:
    """The one that is named, the only one, or the one whose measurement the dashboard queries."""
    found = [monitor for monitor in config.monitors if name in (None, monitor.name)]
    if len(found) > 1:
        text = as_json(dashboard).decode()
        found = [x for x in found if any(re.search(rf"\b{re.escape(one)}\b", text) for one in x.measurements)]
    if len(found) != 1:
        raise InvalidInput(f"choose the monitor with --monitor: {', '.join(x.name for x in config.monitors)}")
    return found[0]

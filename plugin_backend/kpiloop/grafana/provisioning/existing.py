"""A dashboard that the NOC already has, in a file or in Grafana. It is saved in the schema that it is in."""

import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import orjson

from kpiloop.config import Config
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Monitor
from kpiloop.grafana.client import GrafanaClient, Refused
from kpiloop.grafana.provisioning import Json
from kpiloop.grafana.provisioning.layers import Edit, layer_monitors, with_kpiloop
from kpiloop.grafana.provisioning.output import as_json
from kpiloop.grafana.provisioning.schemas import Library, parsed
from kpiloop.grafana.provisioning.selection import Unknown, selection

UID = re.compile(r"[A-Za-z0-9_-]{1,40}")
LARGEST_FILE = 20_000_000
GROUP = "/apis/dashboard.grafana.app"
TOO_EARLY = "in the experimental schema v2alpha1, which kpiloop cannot write; use Grafana 12.2 or later"
MESSAGE = "kpiloop provision"


@dataclass(frozen=True)
class Existing:
    model: Json
    save: Callable[[Json], None]
    undo_hint: str
    library: Library = lambda _: None
    file: str = ""  # from which Grafana provisions it


def from_file(path: Path) -> Existing:
    if path.stat().st_size > LARGEST_FILE:
        raise InvalidInput(f"{path} is over the limit of {LARGEST_FILE:,} bytes")
    try:
        document = orjson.loads(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise InvalidInput(f"{path}, line {error.lineno}: this is not JSON in UTF-8") from None
    if not isinstance(document, dict):
        raise InvalidInput(f"{path} is not a Grafana dashboard")
    if str(document.get("apiVersion")).endswith("/v2alpha1"):
        raise InvalidInput(f"{path} is {TOO_EARLY}")
    # Grafana's two APIs wrap it.
    key = next((key for key in ("dashboard", "spec") if isinstance(document.get(key), dict)), None)
    backup = path.with_name(f"{path.name}.before-kpiloop")

    def save(model: Json) -> None:
        if not backup.exists():
            shutil.copy2(path, backup)
        path.write_bytes(as_json(document | {key: model} if key else model))

    return Existing(document[key] if key else document, save, f"The original is in {backup}.")


class Dashboards:
    """Those in a Grafana."""

    def __init__(self, client: GrafanaClient) -> None:
        self.client, self._library = client, cache(self._library_panel)

    def get(self, uid: str) -> Existing:
        try:
            found = self.client.api.dashboard.get_dashboard(uid)
        except Refused as error:
            if error.status not in (403, 404):
                raise
            raise InvalidInput(
                f"there is no file {uid}, and no dashboard with that UID that the service account can see; "
                "check the UID, or add --admin LOGIN"
            ) from None
        meta = found["meta"]
        # That reply flattens a v2 dashboard's tabs, and does not say so.
        path, resource = self._stored_as_v2(uid) or ("", None)

        def save(model: Json) -> None:
            """Both carry a version, so Grafana refuses them if somebody has saved in between."""
            if not meta.get("canSave"):
                raise InvalidInput(f"the service account may not edit {uid}; add --admin LOGIN")
            if resource:
                resource["metadata"].setdefault("annotations", {})["grafana.app/message"] = MESSAGE
                self.client.request("PUT", path, json=resource | {"spec": model, "status": {}})
            else:
                place = {"folderUid": meta.get("folderUid", ""), "overwrite": False}
                self.client.api.dashboard.update_dashboard({"dashboard": model, "message": MESSAGE, **place})

        hint = "The previous version is in the dashboard's history."
        file = str(meta.get("provisionedExternalId") or "of its provider") if meta.get("provisioned") else ""
        return Existing(resource["spec"] if resource else found["dashboard"], save, hint, self._library, file)

    def _stored_as_v2(self, uid: str) -> tuple[str, Json] | None:
        """grafana-client does not know this API."""
        if self._v2 is None:
            return None
        resource = self.client.get(f"{self._v2}/{uid}")
        stored = resource.get("status", {}).get("conversion", {}).get("storedVersion") or "v2"
        if not stored.startswith("v2"):
            return None
        if resource["apiVersion"].endswith("/v2alpha1"):
            raise InvalidInput(f"{uid} is {TOO_EARLY}")
        return f"{self._v2}/{uid}", resource

    @cached_property
    def _v2(self) -> str | None:
        """The address of the dashboards in the latest v2 schema, if this Grafana has one."""
        try:
            versions = {one["version"] for one in self.client.get(GROUP)["versions"]}
        except Refused as error:
            if error.status != 404:
                raise
            return None
        version = next((one for one in ("v2", "v2beta1", "v2alpha1") if one in versions), None)
        namespace = self.client.get("/frontend/settings")["namespace"]
        return version and f"{GROUP}/{version}/namespaces/{namespace}/dashboards"

    def _library_panel(self, uid: str) -> Json | None:
        with suppress(Refused):
            return dict(self.client.get(f"/library-elements/{uid}")["result"]["model"])
        return None


def with_monitors(found: Existing, monitors: list[Monitor], panel: bool) -> Edit:
    model, notes = found.model, []
    for monitor in monitors:
        model, own = with_kpiloop(model, monitor, panel, found.library)
        notes += [f"{monitor.name}: {note}" if monitors[1:] else note for note in own]
    return Edit(model, notes)


def monitors_for(config: Config, found: Existing, name: str | None) -> list[Monitor]:
    """The one that is named or the only one, else all that have layers or charts on the dashboard."""
    monitors = [monitor for monitor in config.monitors if name in (None, monitor.name)]
    if len(monitors) > 1:
        used = layer_monitors(found.model)
        for chart in () if used else parsed(found.model).charts(found.library):
            for monitor in monitors:
                with suppress(Unknown):
                    used.add(selection(chart, monitor)["monitor"])
        monitors = [monitor for monitor in monitors if monitor.name in used]
    if not monitors:
        raise InvalidInput(f"choose the monitor with --monitor: {', '.join(x.name for x in config.monitors)}")
    return monitors

"""Builds the UI into the wheel, so that installing a wheel needs no Node."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NO_NODE = (
    "kpiloop's review page and Grafana plugin are built with Node, and npm is not on PATH. "
    "Install Node 20 or later, or install a built wheel. An editable install (pip install -e .) "
    "needs no Node, and has everything but the page and the plugin."
)


class BuildUi(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        root, npm = Path(self.root), shutil.which("npm")
        ui, panel = root / "plugin_backend/kpiloop/ui", root / "grafana_panel"
        built = (ui / "page/index.html").is_file() and (ui / "plugin/plugin.json").is_file()
        if not (npm and panel.is_dir()):
            if built:
                return
            raise SystemExit(NO_NODE)
        # Always afresh, so that a wheel never holds a stale UI.
        if not (panel / "node_modules").is_dir():
            subprocess.run([npm, "ci", "--no-audit", "--no-fund"], cwd=panel, check=True)
        subprocess.run([npm, "run", "build"], cwd=panel, check=True)

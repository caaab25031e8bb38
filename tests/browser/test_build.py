"""What `npm run build` and `npm run types` write."""

import json
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest

from kpiloop.api.app import PAGE, App
from kpiloop.grafana.provisioning import PLUGINS

PLUGIN, SOURCE = PAGE.with_name("plugin"), Path(__file__).parents[2] / "grafana_panel"


@pytest.mark.skipif(not PLUGIN.is_dir(), reason="needs the UI: run `npm run build` in grafana_panel")
def test_the_plugin_holds_what_grafanas_packaging_rules_ask_for():
    assert {"README.md", "CHANGELOG.md", "LICENSE"} <= {file.name for file in PLUGIN.iterdir()}
    app = json.loads((PLUGIN / "plugin.json").read_text())
    nested = [(PLUGIN / x["path"]).parent for x in app["includes"] if x["type"] != "page"]
    for folder, name in zip([PLUGIN, *nested], PLUGINS, strict=True):
        manifest = json.loads((folder / "plugin.json").read_text())
        assert (manifest["id"], manifest["type"]) == (name, name.rpartition("-")[2])
        assert manifest["info"]["version"] == version("kpiloop")
        assert all((folder / logo).is_file() for logo in manifest["info"]["logos"].values())
        code = (folder / "module.js").read_text()
        assert code.startswith("define(")
        # A bundled React or JSX runtime reads these, and React 19 has removed them.
        assert "__SECRET_INTERNALS" not in code
        mapped = json.loads((folder / "module.js.map").read_text())
        own = [x for x in mapped["sources"] if "node_modules" not in x]
        assert own
        assert all((SOURCE / "src" / x).is_file() for x in own)


@pytest.mark.skipif(not (SOURCE / "node_modules").is_dir(), reason="needs `npm ci` in grafana_panel")
def test_the_uis_types_match_the_api():
    command = ["node", "scripts/types.js", "--check", "--stdin"]
    subprocess.run(command, cwd=SOURCE, input=json.dumps(App().api_doc), text=True, check=True)

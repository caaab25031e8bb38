import pytest

from kpiloop.grafana.provisioning import stage


@pytest.fixture
def small_plugin(tmp_path, monkeypatch):
    """In place of the built one."""
    for folder in "", "panel", "datasource":
        (tmp_path / "built" / folder).mkdir()
        for name in "plugin.json", "module.js":
            (tmp_path / "built" / folder / name).write_text("{}")
    monkeypatch.setattr(stage, "PLUGIN", tmp_path / "built")

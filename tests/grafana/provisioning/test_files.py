"""What `kpiloop provision` stages, and what `kpiloop check` finds before Grafana restarts."""

import json
import shutil
import sys
from zipfile import ZipFile

import pytest
import yaml

from kpiloop.cli import main
from kpiloop.config import load
from kpiloop.domain.time import HOUR, now
from kpiloop.grafana.provisioning import APP, PLUGINS, stage, startup
from kpiloop.grafana.provisioning.credentials import Credential
from kpiloop.grafana.provisioning.dashboard import Kpi
from kpiloop.service.check import findings
from kpiloop.simulation.network import simulate_network
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.line_protocol import line
from kpiloop.sources.influxdb.schema import Location
from tests.grafana.provisioning.stack import ROOT, SERVICES
from tests.servers.influxdb import free_port

SAMPLE = ROOT / "provisioning/kpiloop.yaml"
SECRET = "s3cret$with'marks"
ALLOWED = f"[plugins]\nallow_loading_unsigned_plugins = theirs-panel, {' '.join(PLUGINS)}\n"


@pytest.fixture
def config(tmp_path, monkeypatch, small_plugin):
    monkeypatch.setenv("INFLUXDB_TOKEN", SECRET)
    return load(shutil.copyfile(SAMPLE, tmp_path / "kpiloop.yaml"))


def influx_facts(config, username="", version_3=False):
    def kpi(monitor, name):
        formula = monitor.variable(name).expression
        return Kpi(
            name, {x: Location(monitor.measurement, "", x) for x in (formula.fields if formula else [name])}
        )

    kpis = {x.name: [kpi(x, name) for name in x.variables] for x in config.monitors}
    return stage.InfluxFacts(Credential(username, SECRET, relayed=version_3), version_3, kpis)


def test_the_committed_files_are_those_of_the_sample_config(config):
    """After a change: `kpiloop provision --config provisioning/kpiloop.yaml`, and copy its provisioning/."""
    committed = {path.relative_to(SAMPLE.parent).as_posix(): path for path in SAMPLE.parent.glob("*/*")}
    committed = {name: path.read_bytes() for name, path in committed.items() if "-data/" not in name}
    assert committed == stage.provisioning_files(config, influx_facts(config))


def test_the_sample_config_describes_the_simulated_cells(config):
    assert config.monitors == (simulate_network(days=1).monitor,)


def test_compose_pins_its_images_and_publishes_on_loopback_only():
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        assert "build" in service or service["image"].count(".") == 2
        assert "ports" not in service or service["healthcheck"]["test"]


def test_secrets_are_staged_in_one_private_file_and_never_printed(config, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "kpiloop.grafana.provisioning.credentials.existing", lambda *_: Credential(secret=SECRET)
    )
    monkeypatch.setattr(stage, "influx_facts", lambda *_: influx_facts(config))
    monkeypatch.setattr(sys, "argv", ["kpiloop", "provision"])
    with pytest.raises(SystemExit, match="0"):
        main()
    said, token = capsys.readouterr().out, (config.data_dir / "token").read_text()
    assert f"allow_loading_unsigned_plugins = {','.join(PLUGINS)}" in said
    for secret in ("s3cret", token):
        staged = [path for path in (tmp_path / "kpiloop-grafana").rglob("*") if path.is_file()]
        (holder,) = [path for path in staged if secret.encode() in path.read_bytes()]
        assert (holder.name, holder.stat().st_mode & 0o777) == ("grafana.env", 0o600)
        assert secret not in said


def test_the_zip_has_one_top_folder_named_by_the_plugin_id(config, tmp_path):
    stage.stage(config, influx_facts(config), "token", tmp_path / "out")
    with ZipFile(next((tmp_path / "out").glob(f"{APP}-*.zip"))) as archive:
        assert archive.namelist() == list(stage.plugin_files())
        assert {name.partition("/")[0] for name in archive.namelist()} == {APP}


def test_staging_again_replaces_and_removes_only_what_it_wrote(config, tmp_path):
    out = tmp_path / "out"
    theirs, edited = out / "provisioning/alerting/kpiloop.yaml", out / "grafana.env"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("theirs")
    assert stage.stage(config, influx_facts(config), "token", out) == [theirs]

    edited.write_text("edited")
    renamed = config.monitors[0].model_copy(update={"name": "renamed"})
    config = config.model_copy(update={"monitors": [renamed]})
    assert stage.stage(config, influx_facts(config), "other", out) == [theirs, edited]
    assert (theirs.read_text(), edited.read_text()) == ("theirs", "edited")
    assert [path.name for path in (out / "provisioning/kpiloop-dashboards").iterdir()] == ["renamed.json"]


def test_a_login_a_retention_policy_and_a_dollar_sign_reach_the_data_source(config):
    config = config.model_copy(
        update={"influxdb": config.influxdb.model_copy(update={"database": "kpis/hourly"})}
    )
    files = stage.provisioning_files(config, found := influx_facts(config, "no$c"))
    source = yaml.safe_load(files["datasources/kpiloop.yaml"])["datasources"][0]
    assert (source["basicAuthUser"], source["jsonData"]["dbName"]) == ("no$$c", "kpis")
    assert (
        stage.environment(found.credential, "token")[source["secureJsonData"]["basicAuthPassword"][1:]]
        == SECRET
    )
    chart = json.loads(files["kpiloop-dashboards/simulated-lte.json"])["panels"][2]
    assert chart["targets"][0]["policy"] == "hourly"

    files = stage.provisioning_files(config, influx_facts(config, version_3=True))
    source = yaml.safe_load(files["datasources/kpiloop.yaml"])["datasources"][0]
    assert (source["url"], source["jsonData"]["dbName"]) == ("http://localhost:8765/influxdb", "kpis/hourly")
    assert b"policy" not in files["kpiloop-dashboards/simulated-lte.json"]


@pytest.fixture
def restart(config, tmp_path):
    """Installs the files in an unpacked Grafana, and gives what is found with a certain config."""
    home = tmp_path / "grafana"
    stage.stage(config, influx_facts(config), "token", home / "conf", home / "conf/provisioning")
    (home / "data").mkdir()
    (home / "conf/plugins").rename(home / "data/plugins")

    def check(ini=ALLOWED, **environment):
        (home / "conf/custom.ini").write_text(f"app_mode = production\n;[commented]\n{ini}")
        return list(startup.findings(config, influx_facts(config), home / "conf/custom.ini", environment))

    check.home = home
    return check


def test_a_whole_install_passes_with_the_allow_list_in_the_file_or_the_environment(restart):
    assert [level for level, _ in restart()] == ["ok"]
    assert restart("", GF_PLUGINS_ALLOW_LOADING_UNSIGNED_PLUGINS=f"{','.join(PLUGINS)}") == restart()


def test_an_allow_list_without_our_ids_is_mended_with_theirs_kept(restart):
    ((level, text),) = restart("[plugins]\nallow_loading_unsigned_plugins = theirs-panel")
    assert (level, text.startswith(startup.STOPS)) == ("problem", True)
    assert text.endswith(f"allow_loading_unsigned_plugins = theirs-panel,{','.join(PLUGINS)}")


@pytest.mark.parametrize(
    ("path", "content", "said"),
    [
        (f"data/plugins/{APP}/module.js", None, "the plugin is missing"),
        ("conf/provisioning/alerting/theirs.yml", "a: [\npassword: hunter2", "theirs.yml is not valid YAML"),
        (
            "conf/provisioning/datasources/x.yaml",
            "datasources: [{name: x, uid: kpiloop-kpis}]",
            "name or UID",
        ),
    ],
)
def test_what_would_stop_grafana_is_a_problem(restart, path, content, said):
    (restart.home / path).write_text(content) if content else (restart.home / path).unlink()
    ((level, text),) = restart()
    assert level == "problem"
    assert said in text
    assert "hunter2" not in text


def test_files_from_an_older_config_are_a_warning_and_edited_ones_are_not(restart):
    sources = restart.home / "conf/provisioning/datasources/kpiloop.yaml"
    sources.write_text(sources.read_text().replace("access: proxy", "basicAuthUser: mine"))
    (restart.home / "conf/provisioning/alerting/kpiloop.yaml").write_text("apiVersion: 1")
    ((level, text),) = restart()
    assert (level, text.partition(":")[0]) == ("warning", "alerting/kpiloop.yaml")


@pytest.mark.parametrize(
    ("monitor", "said"),
    [
        ({}, None),
        ({"measurement": "cels"}, "found no points in cels"),
        ({"variables": ["trafic"]}, "there is no field 'trafic'; the fields are traffic"),
        ({"step": "15m"}, "samples come every 1h; set step to that"),
        ({"where": {"cell": "b"}}, "no sample in the last 5h"),
    ],
)
def test_check_says_where_a_monitor_and_influxdb_disagree(influxdb, tmp_path, monitor, said):
    hours = range(now() // HOUR - 200, now() // HOUR)
    InfluxClient(influxdb).write(line("cells", {"cell": "a"}, {"traffic": 1.0}, x * HOUR) for x in hours)
    monitor = {"name": "cells", "measurement": "cells", "step": "1h", "entity": "cell"} | monitor
    settings = {"url": influxdb.url, "database": influxdb.database, "alerts_database": "absent"}
    (tmp_path / "kpiloop.yaml").write_text(yaml.safe_dump({"influxdb": settings, "monitors": [monitor]}))
    problems = [x.text for x in findings(load(tmp_path / "kpiloop.yaml"), None, None) if x.level == "problem"]
    assert said in problems[0] if said else problems == []
    assert "absent" not in str(InfluxClient(influxdb).query("SHOW DATABASES"))


def test_check_reports_each_server_that_is_down_and_fails(config, tmp_path, monkeypatch, capsys):
    for name in ("INFLUXDB_URL", "GRAFANA_URL"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    monkeypatch.setattr("time.sleep", lambda _: None)
    monkeypatch.setattr("kpiloop.cli.check.USUAL_INI", tmp_path / "none.ini")
    monkeypatch.setattr(sys, "argv", ["kpiloop", "check", "--config", str(tmp_path / "kpiloop.yaml")])
    with pytest.raises(SystemExit, match="1"):
        main()
    problems = [x.split()[1] for x in capsys.readouterr().out.splitlines() if x.startswith("problem")]
    assert problems == ["InfluxDB:", "Grafana:"]

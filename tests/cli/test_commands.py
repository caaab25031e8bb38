"""The commands, as a newcomer runs them."""

import csv
import io
import json
import subprocess
import sys

import pytest

from kpiloop.domain.time import DAY, now
from kpiloop.loop.review.queue import queue
from kpiloop.simulation.demo import demo
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.store.database import Store
from kpiloop.store.filters import Filter


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_help_loads_nothing_heavy():
    code = "import sys, kpiloop.cli; print({'numpy', 'polars', 'pydantic', 'flask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_detect_finds_simulated_faults_and_its_formats_agree(kpiloop, tmp_path):
    kpiloop("simulate", "cells", "--cells", 4)
    text = kpiloop("detect", "cells", "--format", "csv")
    assert text.startswith("entity,variable,start,end")
    found = rows(text)
    labelled = {
        (path.stem, row["time"])
        for path in tmp_path.glob("cells/*")
        for row in rows(path.read_text())
        if row["label"] == "1"
    }
    assert any((row["entity"], row["start"]) in labelled for row in found)
    assert [row["start"] for row in json.loads(kpiloop("detect", "cells", "--format", "json"))] == [
        x["start"] for x in found
    ]
    assert kpiloop("detect", "cells").startswith(f"{len(found)} anomalies in")


def test_detect_keeps_a_name_that_looks_like_a_formula_or_markup_as_text(kpiloop, tmp_path):
    kpiloop("simulate", "cells", "--cells", 3)
    for number, path in enumerate(sorted(tmp_path.glob("cells/*"))):
        path.rename(path.with_name(f"=[bold]{number}.csv"))
    assert {row["entity"][:8] for row in rows(kpiloop("detect", "cells", "--format", "csv"))} == {"'=[bold]"}
    assert "=[bold]" in kpiloop("detect", "cells").splitlines()[-1]


def test_too_little_history_is_said_plainly(kpiloop, tmp_path):
    (tmp_path / "cells").mkdir()
    hours = (f"2026-06-01T{hour:02}:00:00Z,{50 + hour},0\n" for hour in range(24))
    (tmp_path / "cells/a.csv").write_text("time,users,label\n" + "".join(hours))
    with pytest.raises(SystemExit, match="nothing could be scored: too little history"):
        kpiloop("detect", "cells")
    with pytest.raises(SystemExit, match=r"too little history.*--nominal-runs"):
        kpiloop("replay", "cells", "--kind", "telemetry", "--warmup", "0")


def test_flights_are_judged_against_the_nominal_ones(kpiloop):
    kpiloop("simulate", "flights", "--kind", "telemetry", "--entities", 6)
    found = rows(kpiloop("detect", "flights", "--nominal-runs", "nominal-*", "--format", "csv"))
    assert {row["entity"].partition("-")[0] for row in found} == {"mission"}


def test_replay_measures_and_writes_its_alerts_and_report(kpiloop, tmp_path):
    kpiloop("simulate", "cells", "--cells", 4, "--days", 12)
    assert "Composite F1" in kpiloop("replay", "cells", "--alerts", "alerts.csv", "--report", "report.html")
    assert list(rows((tmp_path / "alerts.csv").read_text())[0]) == ["entity", "variable", "start", "end"]
    assert "<svg" in (tmp_path / "report.html").read_text()


def test_simulate_overwrites_nothing(kpiloop, tmp_path):
    (tmp_path / "mine.csv").write_text("precious")
    with pytest.raises(SystemExit, match="is not empty"):
        kpiloop("simulate", ".")


def test_ingest_can_be_repeated(kpiloop, tmp_path, influxdb):
    monitor = {"name": "cells", "measurement": "lte", "entity": "cell", "step": "1h"}
    config = {"influxdb": {"url": influxdb.url, "database": influxdb.database}, "monitors": [monitor]}
    (tmp_path / "kpiloop.yaml").write_text(json.dumps(config))
    kpiloop("simulate", "cells", "--cells", 2, "--days", 2)
    assert kpiloop("ingest", "cells") == kpiloop("ingest", "cells")
    counts = InfluxClient(influxdb).query("SELECT count(*) FROM lte GROUP BY cell")
    assert [set(series["values"][0][1:]) for series in counts] == [{48}, {48}]


def test_export_writes_every_opinion_and_the_labels_that_stand(kpiloop, network):
    net = network().run()
    net.scale(0.2, 0, range(2), "traffic")
    (alert,) = net.run(6, each=6).alerts()
    net.give("confirmed", alert, rationale='=HYPERLINK("x"), 断线\nagain')
    net.give("dismissed", alert)
    net.add("c4", "users", (-9, -8))

    opinions = rows(kpiloop("export", "--data-dir", net.folder))
    assert [(row["kind"], row["state"]) for row in opinions] == [
        ("confirmed", "revised"),
        ("dismissed", "standing"),
        ("added", "standing"),
    ]
    assert opinions[0]["rationale"] == '\'=HYPERLINK("x"), 断线\nagain'
    labels = json.loads(kpiloop("export", "labels", "--format", "json", "--data-dir", net.folder))
    assert [(row["entity"], row["label"]) for row in labels] == [("c0", 0), ("c4", 1)]


def test_the_demo_has_a_full_queue_at_once_and_remembers_its_day(tmp_path):
    store = Store(tmp_path, durable=False)
    sandbox = demo(store)
    sandbox.catch_up()
    assert all(queue(sandbox.loop, Filter(monitor=[name])).total >= 10 for name in sandbox.loop.monitors)
    today = sandbox.clock()
    sandbox.advance("visitor")
    assert demo(store).clock() == today + DAY < now()
    store.close()

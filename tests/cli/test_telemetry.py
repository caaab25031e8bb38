"""Short recordings of telemetry, and the variables that their anomalies are put down to."""

import csv
import io

import numpy as np
import pytest

from kpiloop.cli.files import fit_training, read_monitors
from kpiloop.cli.options import MonitorOptions
from kpiloop.domain.time import iso
from kpiloop.loop.review import exports
from kpiloop.sources.files import FileOptions


def record(path, seconds, day=0):
    """A simulated rig whose flow falls for a while in the second half."""
    values = np.random.default_rng(0).normal([30, 2, 230], [0.3, 0.1, 2], (seconds, 3))
    fault = abs(np.arange(seconds) / seconds - 0.7) < 0.1
    values[fault, 0] -= 5
    lines = (
        f"{iso(1_767_225_600_000 + (day * 86_400 + at) * 1000)},{flow:.3f},{bar:.3f},{volts:.1f},{label:d}\n"
        for at, ((flow, bar, volts), label) in enumerate(zip(values, fault.tolist(), strict=True))
    )
    path.parent.mkdir(exist_ok=True)
    path.write_text("time,flow,pressure,voltage,label\n" + "".join(lines))


def test_detect_scores_short_recordings_of_any_length_and_names_the_variable(kpiloop, tmp_path):
    record(tmp_path / "rig/long.csv", 1800)
    record(tmp_path / "rig/short.csv", 450, day=1)
    found = csv.DictReader(io.StringIO(kpiloop("detect", "rig", "--kind", "telemetry", "--format", "csv")))
    named = [(row["entity"], row["contributors"].split()[0]) for row in found]
    assert named == [("long", "flow"), ("short", "flow")]
    assert "flow (" in kpiloop("detect", "rig", "--kind", "telemetry")


@pytest.mark.parametrize(("training", "used"), [(None, "400s"), (300_000, "5m")])
def test_a_short_recording_trains_on_its_first_third_and_says_so(tmp_path, capsys, training, used):
    record(tmp_path / "rig.csv", 1200)
    scoring = MonitorOptions(kind="telemetry", training=training)
    ((monitor, _),) = fit_training(read_monitors([tmp_path], FileOptions(), scoring=scoring))
    assert monitor.detector.options == {"training": used}
    assert ("the first 400s are trained on" in " ".join(capsys.readouterr().err.split())) == (not training)


def test_a_training_that_is_too_short_is_lengthened_and_says_so(tmp_path, capsys):
    record(tmp_path / "rig.csv", 300)
    scoring = MonitorOptions(kind="telemetry", training=20_000)
    fit_training(read_monitors([tmp_path], FileOptions(), scoring=scoring))
    assert "20s is under 64 steps, so the first 64s" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(("options", "warmup"), [((), "400s"), (("--training", "5m"), "5m")])
def test_replay_leaves_a_short_training_unmeasured(kpiloop, tmp_path, options, warmup):
    record(tmp_path / "rig/a.csv", 1200)
    assert f"after a warm-up of {warmup}" in kpiloop("replay", "rig", "--kind", "telemetry", *options)


def test_every_export_names_the_variable(network):
    net = network(kind="telemetry").run()
    net.scale(5, 4, range(4), "drops")
    (incident,) = net.run(3).firing()
    net.give("confirmed", incident)
    with net.store.read() as db:
        for rows in exports.incident_rows, exports.verdict_rows, exports.label_rows:
            assert [row[-1].split()[0] for row in rows(db) if row[0] == "c4"] == ["drops"]

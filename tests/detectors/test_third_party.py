"""The example in the docs, installed as another package would be."""

import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import yaml

from kpiloop import detectors
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Entity, Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import HOUR
from kpiloop.loop.detect.recordings import detect

HOW_TO = Path(__file__).parents[2] / "docs" / "adding-a-detector.md"
BLOCKS = dict(re.findall(r"^```(\w+)\n(.*?)^```", HOW_TO.read_text("utf-8"), re.DOTALL | re.MULTILINE))


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    ((group, entries),) = tomllib.loads(BLOCKS["toml"])["project"]["entry-points"].items()
    ((name, target),) = entries.items()
    (tmp_path / "jump.py").write_text(BLOCKS["python"])
    (metadata := tmp_path / "jump-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: jump\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(f"[{group}]\n{name} = {target}\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("jump", None)


def test_a_detector_from_another_package_finds_anomalies_in_the_loop():
    monitor = Monitor(name="cells", step="1h", **yaml.load(BLOCKS["yaml"], yaml.BaseLoader))
    values = np.float32([100, 110, 90, 400, 410, 440]).reshape(1, -1, 1)
    (incident,) = detect(monitor, [Grid([Entity("A12")], ("users",), 0, HOUR, values)]).incidents
    (anomaly,) = incident.members
    assert (anomaly.start, anomaly.end, anomaly.expected, anomaly.observed) == (3 * HOUR, 3 * HOUR, 90, 400)


def test_its_options_are_checked_and_its_name_is_offered():
    with pytest.raises(InvalidInput, match=r"detector\.limit: required"):
        detectors.build(Monitor(name="cells", step="1h", detector="jump"), ("users",))
    with pytest.raises(InvalidInput, match=r"no detector is called 'jmup'; use .*jump"):
        detectors.find("jmup")

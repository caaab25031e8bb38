import subprocess
import sys

import pytest

from kpiloop.config import Config
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import HOUR, now
from kpiloop.loop.detect import memory
from kpiloop.service import check
from kpiloop.service.status import health
from kpiloop.sources.influxdb.client import InfluxClient
from kpiloop.sources.influxdb.line_protocol import line

# The cap counts from when the file has been read, since libraries reserve address space for each core.
CAPPED = """
import resource, sys, psutil
from kpiloop.cli import files, main
from kpiloop.detectors.kpi import harm, robust
grids, room = files.grids, int(sys.argv.pop())
def capped(*arguments, **options):
    tables = grids(*arguments, **options)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + room,) * 2)
    return tables
files.grids = capped
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("room", "said"), [(1_500_000_000, "too little history"), (200_000_000, "need about 0.29 GB")]
)
def test_many_series_at_a_short_step_fit_under_a_cap_or_are_refused_with_the_figure(tmp_path, room, said):
    header = "time,cell," + ",".join(f"kpi{number}" for number in range(15))
    rows = (f"2026-01-05 10:0{at},c{cell}" + f",{at}.5" * 15 for cell in range(5000) for at in range(3))
    (tmp_path / "cells.csv").write_text("\n".join([header, *rows]))
    command = [sys.executable, "-c", CAPPED, "detect", "cells.csv", "--entity-column", "cell", str(room)]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert said in ended.stdout + ended.stderr


def test_a_monitor_that_does_not_fit_says_so_and_starts_once_it_does(network, monkeypatch):
    net = network()
    monkeypatch.setattr(memory, "available", lambda: 1000)
    with pytest.raises(InvalidInput, match=r"6 entities of 3 .*exclude"):
        net.cycle()
    assert "GB of memory" in health(net.loop).model_dump_json()
    monkeypatch.undo()
    net.run().scale(0, 0, range(3))
    assert net.run(2).firing()


def test_check_finds_that_a_monitor_does_not_fit(tmp_path, influxdb, monkeypatch):
    InfluxClient(influxdb).write(line("lte", {"cell": cell}, {"x": 1.0}, now() - HOUR) for cell in "ab")
    monitor = {"name": "lte", "step": "1h", "measurement": "lte", "entity": "cell"}
    monkeypatch.setattr(memory, "available", lambda: 1000)
    found = check.findings(Config(influxdb=influxdb, monitors=[monitor], data_dir=tmp_path), None, None)
    assert any(one.level == "problem" and "GB of memory" in one.text for one in found)

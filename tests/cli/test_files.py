"""Files as the source of a config's monitor."""

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from kpiloop.cli.files import read_monitors
from kpiloop.cli.options import MonitorOptions
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import HOUR, MINUTE, iso
from kpiloop.sources.files import FileOptions

START = 1_704_067_200_000
COUNTERS = "time,Cell,site,band,ok,tries,state\n" + "".join(
    f"2024-01-01 {at},a,s,{band},{ok},{tries},{state}\n"
    for band in ("low", "high")
    for at, ok, tries, state in (("01:00", 1, 10, "on"), ("01:30", 29, 30, "on"), ("02:00", 0, 0, "off"))
)


@pytest.fixture
def configured(tmp_path):
    def of(text, keys, files=None, **scoring):
        (tmp_path / "data").mkdir(exist_ok=True)
        (tmp_path / "data" / "a.csv").write_text(text)
        (tmp_path / "data" / "tickets.csv").write_text("opened,title\n2024-01-01,no signal\n")
        server = "influxdb: {token: '${NOT_SET_ANYWHERE}'}"
        (tmp_path / "k.yaml").write_text(f"{server}\nmonitors: [{{name: m, entity: cell, step: 1h, {keys}}}]")
        options = MonitorOptions(config=tmp_path / "k.yaml", **scoring)
        ((monitor, (table,)),) = read_monitors([tmp_path / "data"], files or FileOptions(), scoring=options)
        return monitor, table.grid

    return of


def test_a_monitor_gives_its_variables_tags_and_zone(configured):
    keys = "group: site, where: {band: low}, timezone: Europe/Madrid, "
    keys += "variables: {rate: {numerator: ok, denominator: tries}, state: {}, 't*': {}}"
    monitor, grid = configured(COUNTERS, keys)
    assert (monitor.name, grid.start, grid.entities[0].tags) == ("m", START, {"cell": "a", "site": "s"})
    assert grid.variables == ("rate", "state=off", "state=on", "tries")
    assert_array_equal(grid.values[0], [[0.75, 0, 1, 20], [nan, 1, 0, 0]])
    assert grid.volumes[0, 0, 0] == 40


def test_rows_of_several_series_are_merged_only_if_the_monitor_says_how(configured):
    with pytest.raises(InvalidInput, match="likely 'band'"):
        configured(COUNTERS, "variables: [ok]")
    repeated = COUNTERS + COUNTERS.splitlines()[1]
    assert configured(repeated, "variables: {ok: {aggregate: sum}}")[1].values.ravel().tolist() == [60, 0]


def test_events_are_counted_and_an_empty_period_is_zero(configured):
    minutes = np.random.default_rng(0).integers(0, 60, (2, 40)) + np.array([[0], [120]])
    text = "time,seconds\n" + "".join(f"{iso(START + one * MINUTE)},5\n" for one in minutes.ravel())
    _, grid = configured(text, "variables: {seconds: {aggregate: count}}")
    assert (grid.start, grid.values.ravel().tolist()) == (START, [40, 0, 40])


def test_options_win_over_the_monitor(configured):
    keys, files = "stamped: end, where: {band: low}, variables: [ok, tries]", FileOptions(exclude=["tr*"])
    monitor, grid = configured(COUNTERS, keys, files, kind="telemetry", training=HOUR)
    assert (monitor.kind, monitor.detector.options) == ("telemetry", {"training": "1h"})
    assert (grid.start, grid.variables, grid.values.ravel().tolist()) == (START, ("ok",), [1, 14.5])


def test_the_monitors_unit_is_the_one_that_values_take(configured):
    text = "time,x\n2024-01-01 00:00,870 kb/s\n2024-01-01 01:00,2 Mb/s\n"
    assert configured(text, "variables: {x: {unit: kb/s}}")[1].values.ravel().tolist() == [870, 2000]


def test_a_mistake_names_what_there_is(configured):
    with pytest.raises(InvalidInput, match="choose a monitor with --monitor: m"):
        configured(COUNTERS, "", monitor="other")
    with pytest.raises(InvalidInput, match=r"none of the fields.*'tries'"):
        configured(COUNTERS, "variables: [typo]")


def test_a_running_total_is_judged_by_its_increase_and_the_reader_says_so(kpiloop, tmp_path):
    rises = np.random.default_rng(0).normal(1e7, 3e5, 24 * 21).round()
    rises[400:404] = 0
    total = rises.cumsum()
    total[30:] -= total[30]
    for name, values in (("total", total % 2**32), ("gauge", rises + 1e7 * (rises == 0))):
        rows = (f"{iso(START + at * HOUR)},{value:.0f}\n" for at, value in enumerate(values))
        (tmp_path / f"{name}.csv").write_text("time,octets\n" + "".join(rows))
    _, found = kpiloop("detect", "total.csv", "gauge.csv", "--format", "csv").splitlines()
    assert found.startswith(f"total,octets,{iso(START + 400 * HOUR)},{iso(START + 403 * HOUR)}")
    assert "running totals, judged by their increase in each step: octets" in kpiloop.errors


@pytest.mark.parametrize(("settings", "last"), [("", 2), ("counter: false", 58), ("alert_above: 90", 58)])
def test_a_limit_or_the_config_keeps_a_growing_field_as_it_is(configured, settings, last):
    rows = "".join(f"{iso(START + at * HOUR)},a,{2 * at}\n" for at in range(30))
    _, grid = configured("time,cell,disk\n" + rows, f"variables: {{disk: {{{settings}}}}}")
    assert grid.values[0, -1, 0] == last

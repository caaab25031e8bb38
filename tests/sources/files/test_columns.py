"""Clocks, labels and names: what a column is, and which rows are of one entity."""

import numpy as np
import polars as pl
import pytest

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import HOUR, MINUTE
from kpiloop.sources.files import FileOptions, grids, read

START = 1_704_067_200_000
N = np.arange(60)
NOISE = np.random.default_rng(0).random(60)


@pytest.fixture
def sheets(tmp_path):
    def of(files, **options):
        for name, columns in files.items():
            pl.DataFrame(columns).write_csv(tmp_path / f"{name}.csv")
        return read([tmp_path], FileOptions(**options))

    return of


def names(sheets):
    return [entity.name for table in grids(sheets) for entity in table.grid.entities]


@pytest.mark.parametrize(
    ("heading", "tick", "unit"),
    [("TimeUS", 1e5, None), ("time_boot_ms", 100, None), ("t (s)", 0.1, None), ("timestamp", 1e8, "ns")],
)
def test_a_clock_since_boot_takes_its_unit_from_the_heading_or_the_option(sheets, heading, tick, unit):
    (sheet,) = sheets({"flight": {heading: (N + 410) * tick, "roll": NOISE}}, time_unit=unit)
    assert (sheet.step, sheet.frame["time"][0], sheet.variables) == (100, 41_000, ("roll",))


@pytest.mark.parametrize(
    ("first", "tick"),
    [(0, 1), (41_000, 100), (41_000_000, 10**5), (15 * 10**8, 10**6 // 4), (19 * 10**8, 20_000)],
)
def test_a_clock_since_boot_is_never_taken_for_dates(sheets, first, tick):
    with pytest.raises(InvalidInput, match="--time-unit"):
        sheets({"flight": {"timestamp": first + N * tick, "roll": NOISE}})


def test_clocks_row_numbers_and_labels_are_not_variables(sheets):
    times = START + N * HOUR
    others = {"seq": N, "gps": times / 1000 + 18, "uptime": N * 3600 + 5, "hr": N % 24, "hour_of_day": N % 24}
    measured = {"setup_time": NOISE, "busy_time": np.cumsum(NOISE), "anomaly_score": NOISE}
    (sheet,) = sheets(
        {"a": {"time": times, **others, **measured, "is_anomaly": N == 7, "debug1": NOISE}},
        exclude=["debug*"],
    )
    assert sheet.variables == tuple(measured)
    assert sheet.frame["label"].arg_true().to_list() == [7]


@pytest.mark.parametrize(("heading", "which"), [("cell", N % 3), ("probe", N % 3), ("flight_id", N // 20)])
def test_entities_that_never_share_a_time_are_not_merged(sheets, heading, which):
    files = {"a": {"time": START + N * 5 * MINUTE, heading: [f"e{one}" for one in which], "x": NOISE}}
    with pytest.raises(InvalidInput, match=f"--entity-column '{heading}'"):
        sheets(files)
    assert names(sheets(files, entity_column=heading)) == ["e0", "e1", "e2"]
    assert names(sheets(files, exclude=[heading])) == ["a"]


def test_a_state_that_changes_often_is_no_entity(sheets):
    state = np.array(["ok", "busy", "idle"])[(NOISE * 3).astype(int)]
    assert names(sheets({"a": {"time": START + N * HOUR, "state": state, "x": NOISE}})) == ["a"]


@pytest.mark.parametrize("one_file", [True, False])
def test_one_name_in_two_groups_is_two_cells(sheets, one_file):
    parts = {
        site: pl.DataFrame({"time": START + N * HOUR, "cell": 1, "site": site, "x": x})
        for site, x in (("e", 1), ("w", 2))
    }
    (table,) = grids(
        sheets(
            {"a": pl.concat(parts.values())} if one_file else parts, entity_column="cell", group_column="site"
        )
    )
    assert [(one.name, one.tags) for one in table.grid.entities] == [
        ("e/1", {"cell": "1", "site": "e"}),
        ("w/1", {"cell": "1", "site": "w"}),
    ]
    assert table.grid.values.mean(axis=(1, 2)).tolist() == [1, 2]


def test_one_name_twice_at_every_time_is_refused_among_many_cells(sheets):
    cells = [*range(40), 7]
    parts = [pl.DataFrame({"time": START + N * HOUR, "cell": x, "x": NOISE + n}) for n, x in enumerate(cells)]
    with pytest.raises(InvalidInput, match="60 of 2,460 rows repeat a time"):
        sheets({"a": pl.concat(parts)}, entity_column="cell")


def test_a_cell_that_moves_and_returns_is_one_cell(sheets):
    files = {"a": {"time": START + N * HOUR, "cell": "c", "site": N // 20 % 2, "x": NOISE}}
    assert names(sheets(files, entity_column="cell", group_column="site")) == ["c"]


@pytest.mark.parametrize("offset", [0, 5 * MINUTE])
def test_files_that_disagree_about_one_name_are_refused_with_the_way_out(sheets, offset):
    files = {
        "east": {"time": START + N * HOUR, "cell": "c", "x": NOISE},
        "west": {"time": START + N * HOUR + offset, "cell": "c", "x": NOISE + 1},
    }
    with pytest.raises(InvalidInput, match=r"east.csv and .*west.csv .* 60 rows .*--group-column file"):
        sheets(files, entity_column="cell")
    assert names(sheets(files, entity_column="cell", group_column="file")) == ["east/c", "west/c"]


def test_a_few_corrected_rows_are_counted(sheets):
    files = {
        name: {"time": START + N * HOUR, "cell": "c", "x": NOISE + (wrong > N)}
        for name, wrong in (("1", 4), ("2", 0))
    }
    assert "replace the values of 4 earlier rows" in sheets(files, entity_column="cell")[-1].note


def test_hours_in_utc_keep_their_times_in_a_half_hour_zone(sheets):
    files = {str(hour): {"time": [START + hour * HOUR], "cell": "c", "x": 1} for hour in range(3)}
    (table,) = grids(sheets(files, entity_column="cell", timezone="Asia/Kolkata", step=HOUR))
    assert table.grid.start == START

"""Sheets onto grids."""

import numpy as np
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from kpiloop.domain.time import DAY, HOUR, MINUTE, SECOND
from kpiloop.sources.files import FileOptions, grids, read

START = 1_704_067_200_000  # 2024-01-01


@pytest.fixture
def tables(tmp_path):
    def of(files, align=False, **options):
        for name, (times, columns) in files.items():
            frame = pl.DataFrame({"time": START + np.asarray(times), **columns}, strict=False)
            frame.write_csv(tmp_path / f"{name}.csv")
        return grids(read([tmp_path], FileOptions(**options)), align)

    return of


def hours(first, end, **columns):
    return np.arange(first, end) * HOUR, columns or {"x": 1.0}


def names(found):
    return [[entity.name for entity in table.grid.entities] for table in found]


def test_entities_that_overlap_share_a_grid_with_their_labels(tables):
    (table,) = tables({"b": hours(0, 3, x=[1, None, 3], label=[0, 0, 1]), "a": hours(2, 4, x=[4, 5])})
    grid = table.grid
    assert (grid.start, grid.step, grid.variables, grid.values.dtype) == (START, HOUR, ("x",), "f4")
    assert [entity.tags for entity in grid.entities] == [{"entity": "a"}, {"entity": "b"}]
    assert_array_equal(grid.values[..., 0], [[nan, nan, 4, 5], [1, nan, 3, nan]])
    assert np.argwhere(table.labels).tolist() == [[1, 2]]


def test_aligned_entities_share_a_grid_only_if_they_start_together(tables):
    found = tables({"a": hours(0, 9), "b": hours(1, 9), "c": hours(0, 7)}, align=True)
    assert names(found) == [["a", "c"], ["b"]]
    assert found[0].labels is None


def test_other_times_steps_and_variables_get_grids_of_their_own(tables):
    files = {
        "a": hours(0, 9, x=1.0, y=1.0),
        "later": hours(90_000, 90_009, x=1.0, y=1.0),
        "more": hours(0, 9, x=1.0, y=1.0, z=1.0),
        "other": hours(0, 9, p=1.0),
        "quick": (np.arange(9) * MINUTE, {"x": 1.0, "y": 1.0}),
    }
    assert names(tables(files)) == [["a", "more"], ["later"], ["other"], ["quick"]]


def test_many_short_entities_do_not_fill_out_a_long_ones_grid(tables):
    found = tables({"long": hours(0, 5000), **{f"short{number}": hours(5, 9) for number in range(12)}})
    assert sum(table.grid.values.size for table in found) < 5 * 5000
    assert sum(np.isfinite(table.grid.values).sum() for table in found) == 5000 + 12 * 4


def test_an_entity_is_cut_at_a_gap_far_longer_than_its_samples(tables):
    found = tables({"a": (np.r_[0:50, 10**7 : 10**7 + 50] * SECOND, {"x": 1.0})})
    assert [table.grid.values.shape for table in found] == [(1, 50, 1)] * 2


def test_an_entity_is_joined_across_files_and_the_later_file_wins(tables):
    files = {
        "0": hours(-1, 0, cell="a", site="old", x=0.0),
        "1": hours(0, 2, cell="a", site="new", x=1.0),
        "2": hours(1, 3, cell="a", site="new", x=2.0),
        "3": hours(4, 6, cell="a", site="new", y=3.0),
    }
    (table,) = tables(files, entity_column="cell", group_column="site")
    assert table.grid.entities[0].tags == {"cell": "a", "site": "new"}
    assert_array_equal(table.grid.values[0].T, [[0, 1, 2, 2, nan, nan, nan], [nan] * 5 + [3, 3]])


def test_one_file_a_period_shows_its_step_between_the_files(tables):
    files = {str(at): ([at * 15 * MINUTE] * 2, {"cell": ["a", "b"], "x": at}) for at in (0, 1, 2, 4)}
    (table,) = tables(files, entity_column="cell")
    assert (table.grid.start, table.grid.step) == (START, 15 * MINUTE)
    assert_array_equal(table.grid.values[..., 0], [[0, 1, 2, nan, 4]] * 2)


@pytest.mark.parametrize("phase", [0, 30 * SECOND])
def test_jitter_leaves_no_holes(tables, phase):
    times = np.arange(200) * MINUTE + phase + np.random.default_rng(0).integers(-3000, 3000, 200)
    (table,) = tables({"a": (times, {"x": np.arange(200)})})
    assert (table.grid.start, table.grid.step) == (START + phase, MINUTE)
    assert_array_equal(table.grid.values[0, :, 0], range(200))


def test_a_longer_step_averages_from_local_midnight(tables):
    (table,) = tables({"a": hours(-9, 39, x=np.arange(48))}, step=DAY, timezone="Asia/Tokyo")
    assert table.grid.start == START - 9 * HOUR
    assert_array_equal(table.grid.values[0, :, 0], [11.5, 35.5])


def test_local_days_stay_one_step_apart_through_a_change_of_clocks(tmp_path):
    (tmp_path / "a.csv").write_text("date,x\n" + "".join(f"2024-10-{day},{day}\n" for day in range(24, 32)))
    (table,) = grids(read([tmp_path], FileOptions(timezone="Europe/Madrid")))
    assert_array_equal(table.grid.values[0, :, 0], range(24, 32))

import numpy as np
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from kpiloop.domain.time import HOUR, MINUTE
from kpiloop.sources.counters import Readings

RANDOM = np.random.default_rng(0)
TRAFFIC = (1e6 * (2 - np.cos(np.arange(96) * np.pi / 12)) * RANDOM.uniform(0.9, 1.1, 96)).round()


def readings(count, step=HOUR):
    return Readings(np.zeros(count, int), step * np.arange(count))


@pytest.mark.parametrize(
    ("values", "total"),
    [
        (TRAFFIC.cumsum(), True),
        ((300 * TRAFFIC).cumsum() % 2**32, True),
        (TRAFFIC.reshape(4, 24).cumsum(axis=1).ravel(), True),
        (RANDOM.poisson(0.5, 96).cumsum(), True),
        (np.where(np.arange(96) % 2, nan, TRAFFIC.cumsum()), True),
        (TRAFFIC, False),
        (TRAFFIC + 3e9, False),
        (np.arange(96) + RANDOM.normal(0, 1, 96), False),
        (np.where(np.arange(96) % 9, 100, 0), False),
        (RANDOM.poisson(0.3, 96), False),
        (np.full(96, 7), None),
        (np.arange(20), None),
    ],
)
def test_a_running_total_is_told_from_its_history(values, total):
    found = readings(len(values)).are_totals(pl.Series(values))
    assert (None if found is None else found[0]) == total


def test_wraps_are_undone_and_a_reset_leaves_one_sample_missing():
    top = 2**32
    values = [top - 25, top - 15, top - 5, 5, 15, 3, 13, top - 9000, top - 8990, 4, 14, 2**52, 2**52 + 10]
    rates = readings(len(values)).rates(pl.Series(values), np.arange(len(values)), HOUR).to_numpy()
    assert_array_equal(
        rates[[0, 1, 2, 3, 4, 5, 6, 8, 9, 10, 12]], [nan, 10, 10, 10, 10, nan, 10, 10, nan, 10, 10]
    )


def test_uneven_readings_in_any_order_give_one_rate_for_each_series_and_period():
    minutes, series = np.array([0, 50, 20, 100, 170, 400, 55, 115]), np.array([0, 0, 0, 0, 0, 0, 1, 1])
    values = pl.Series(minutes * (1 + series) + 1000 * series)
    rates = Readings(series, minutes * MINUTE).rates(values, minutes // 60, HOUR)
    assert rates.round(6).to_list() == [None, None, None, 60, 60, None, None, 120]

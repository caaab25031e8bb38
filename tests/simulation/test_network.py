import numpy as np
import pytest

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.impact import LIMIT
from kpiloop.domain.time import DAY, HOUR, MINUTE, now
from kpiloop.loop.detect.recordings import detect
from kpiloop.simulation.demo import FUTURE_DAYS, PAST_DAYS
from kpiloop.simulation.network import simulate_network, with_counters

END = 20_000 * DAY


@pytest.fixture(scope="module")
def network():
    return simulate_network(end=END)


def against_usual(network, variable):
    """Each sample over the median of its cell and hour, and its labels."""
    at = network.grid.variables.index(variable)
    days = network.grid.values[:, :, at].reshape(13, 28, 24)
    return (days / np.median(days, axis=1, keepdims=True)).reshape(13, -1), network.labels[:, :, at]


def test_the_monitor_describes_the_papers_13_cells_and_6_kpis(network):
    grid, monitor = network.grid, network.monitor
    assert grid.values.shape == network.labels.shape == (13, 28 * 24, 6)
    assert (grid.values.dtype, grid.end, grid.step) == (np.float32, END, monitor.step)
    assert tuple(monitor.variables) == grid.variables
    assert len({monitor.entity_of(dict(cell.tags)).name for cell in grid.entities}) == 13
    assert len({monitor.group_of(cell) for cell in grid.entities}) == 5


def test_the_seed_alone_decides_the_samples(network):
    np.testing.assert_array_equal(simulate_network(end=END).grid.values, network.grid.values)
    assert (simulate_network(seed=1, end=END).labels != network.labels).any()


def test_it_ends_with_the_last_whole_period_by_default():
    assert now() - HOUR - MINUTE < simulate_network(days=1).grid.end <= now()


def test_training_days_are_clean_and_most_later_days_have_a_fault(network):
    by_day = network.labels.reshape(13, 28, -1).any(axis=(0, 2))
    assert not by_day[:5].any()
    assert by_day[5:].mean() > 0.8
    assert network.labels.mean() < 0.04


def test_faults_go_the_bad_way_and_look_alikes_both_ways(network):
    traffic, labelled = against_usual(network, "dl_traffic")
    assert np.median(traffic[labelled]) < 0.6
    assert (traffic[~labelled] > 2).sum() > 100
    assert (traffic[:4][~labelled[:4]] < 0.7).any()


def test_rates_are_those_of_whole_counters_so_one_call_moves_a_quiet_cells(network):
    fields = with_counters(network.grid)
    rate, drops, releases = (
        fields.values[..., fields.variables.index(x)] for x in ("drop_rate", "erab_drops", "erab_releases")
    )
    np.testing.assert_allclose(rate[releases > 0], 100 * drops[releases > 0] / releases[releases > 0], 1e-5)
    assert np.isnan(rate[releases == 0]).all()
    assert ((drops == 1) & (rate > 5) & ~network.labels.any(axis=2)).sum() > 10


def test_the_demos_first_days_show_every_kind_of_harm_before_any_noise():
    demo = simulate_network(days=PAST_DAYS + FUTURE_DAYS, end=END)
    grid = demo.grid.between(0, END - FUTURE_DAYS * DAY)
    found = sorted(detect(demo.monitor, [grid]).incidents, key=lambda one: -one.impact)
    assert {one.cause for one in found} == {"deviation", "slide", "chronic"}
    assert any(one.episodes >= 3 for one in found)
    assert any(one.extent >= 3 for one in found)
    assert any(LIMIT in one.measure for one in found)
    for one in found[:12]:
        row = [entity.name for entity in grid.entities].index(one.entity)
        assert demo.labels[row, grid.index(one.start) : grid.index(one.end) + 1].any()


def test_an_outage_takes_every_kpi_of_a_whole_site(network):
    assert network.labels[:12].reshape(4, 3, -1, 6).all(axis=(1, 3)).any()


@pytest.mark.parametrize(("step", "kpis"), [(5 * MINUTE, 1), (HOUR, 15), (DAY, 40)])
def test_any_step_and_number_of_kpis_gives_values_that_their_units_allow(step, kpis):
    network = simulate_network(days=14, cells=4, step=step, kpis=kpis, end=END)
    values = np.nan_to_num(network.grid.values)
    assert values.shape == (4, 14 * DAY // step, len(set(network.grid.variables)))
    assert values.shape[2] == kpis
    assert (values >= 0).all()
    assert (values[:, :, [one.unit == "%" for one in network.monitor.variables.values()]] <= 100).all()
    assert network.labels.any()


@pytest.mark.parametrize("wrong", [{"cells": 0}, {"step": 7 * HOUR}, {"seed": -1}, {"cells": 10**9}])
def test_an_impossible_size_is_refused(wrong):
    with pytest.raises(InvalidInput, match="a simulation"):
        simulate_network(**wrong)

"""What verdicts change for a stream of telemetry."""

import numpy as np
import pytest

from tests.detectors.telemetry.samples import CPU, DAY, MEMORY, VARIABLES, server


@pytest.fixture
def net(network):
    """Two simulated servers, at midnight."""
    made = network(kind="telemetry", cells=2, step="15m", kpis=VARIABLES, hour=21 * 24)
    made.values[:] = server(40)
    return made


def test_a_nightly_job_alerts_where_an_expert_has_added_it_twice(net):
    net.values[:, 8::DAY, MEMORY] += 100
    assert not net.run(48, 24).alerts()
    for hour in -46, -22:
        net.add("c0", "", (hour, hour))
    today = net.now()
    assert [one.entity for one in net.run(24, 12).alerts() if one.start > today] == ["c0"]


def test_dismissed_spikes_hold_back_no_drift_of_the_same_variable(net):
    net.values[0, 21 * DAY + np.array([4, 30, 60, DAY + 20]), MEMORY] += 20
    net.values[0, 23 * DAY : 24 * DAY, MEMORY] += np.linspace(0, 6, DAY)
    for spike in net.run(24, 24).alerts():
        net.give("dismissed", spike)
    net.updater.update()
    assert len(net.run(24, 24).alerts()) == 3
    assert len(net.run(24, 24).alerts()) > 3


def test_a_confirmation_teaches_no_drift_that_is_under_way(net):
    net.values[0, 21 * DAY :, MEMORY] += np.arange(19 * DAY) / DAY
    net.values[0, 23 * DAY + 40, CPU] += 30
    net.give("confirmed", net.run(72, 24).alerts()[0])
    drifts = {one.entity for one in net.run(36, 12).alerts()[1:]}
    assert drifts == {"c0"}


@pytest.mark.parametrize(("days", "verdict"), [(6, None), (23, "modified")])
def test_a_confirmation_does_not_make_an_earlier_freeze_usual(network, days, verdict):
    net = network(kind="telemetry", cells=1, step="15m", kpis=VARIABLES, hour=14 * 24)
    net.values[:] = server(40)
    first, spike, second = (day * DAY + 10 for day in (14, 14 + days, 15 + days))
    net.values[0, first : first + 80, MEMORY] = net.values[0, second : second + 80, MEMORY] = 60
    net.values[0, spike, CPU] += 40
    freeze, later = net.run(24 * (1 + days), 24).alerts()
    if verdict:
        net.give(verdict, freeze, hours=(-24 * (1 + days) + 2, -24 * days - 1))
    net.give("confirmed", later)
    assert len(net.run(24, 24).alerts()) == 3


@pytest.mark.parametrize("days", [10, 28])
def test_no_false_alarms_follow_a_long_confirmed_fault(network, days):
    net = network(kind="telemetry", cells=1, step="15m", kpis=VARIABLES, days=45, hour=8 * 24)
    net.values[:] = server(45)
    net.values[0, 9 * DAY - 6 : (9 + days) * DAY, MEMORY] += 15
    net.give("confirmed", net.run(24, 24).alerts()[0])
    net.give("confirmed", net.run(24 * days + 12, 12).alerts()[0])
    assert len(net.run(96, 24).alerts()) == 1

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

"""The service's jobs, when the source fails."""

from kpiloop.service import schedule
from kpiloop.store import monitors, rescoring
from tests.waiting import eventually


def test_a_rescoring_that_fails_is_tried_again_before_the_next_cycle(network, monkeypatch):
    monkeypatch.setattr(schedule, "RETRY", 50)
    net = network()
    net.run()

    def state():
        with net.store.read() as db:
            return monitors.state(db, "cells")

    cycles = state().cycles
    with schedule.Schedule(net.loop):
        eventually(lambda: state().cycles > cycles, 30)
        net.down = True
        with net.store.write() as db:
            rescoring.request(db, "cells", ["c0"], net.at(net.hour - 24))
        eventually(lambda: state().error, 30)
        net.down = False
        assert eventually(lambda: not state().error, 30)

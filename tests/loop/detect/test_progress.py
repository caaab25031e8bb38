from dataclasses import replace
from itertools import count

from kpiloop.loop.monitors import Loop
from kpiloop.service.status import health
from tests.waiting import eventually


def test_progress_and_the_time_left_show_while_the_first_long_read_is_under_way(network):
    cells, shown = network(), []
    read, received = cells.read, count(step=cells.values[:, :100].size)

    def slowly(start, end, entity=None):
        if cells.reads and not shown:  # the first read only finds the newest samples
            shown.append(eventually(lambda: (one := health(cells.loop).monitors[0]).progress and one, 20))
            Loop(cells.store, [(cells.scorer.monitor, [])])  # as `kpiloop import` makes
            shown.append(health(cells.loop).monitors[0])
        return read(start, end, entity)

    cells.read = slowly
    cells.scorer.feeds["live"] = replace(cells.scorer.feeds["live"], received=received.__next__)
    cells.cycle()
    assert 0 < shown[0].progress < 1
    assert shown[1].progress >= shown[0].progress
    assert shown[0].ready > cells.now()
    assert "in about" in shown[0].problem
    assert health(cells.loop).monitors[0].ready is None

"""A monitor's verdicts follow its new name, or are named in a warning."""

import pytest

from kpiloop.domain.monitor import Monitor
from kpiloop.store import renaming, verdicts


@pytest.mark.parametrize(("change", "follows"), [({}, True), ({"entity": "site"}, False)])
def test_a_renamed_monitor_keeps_its_verdicts_if_it_reads_the_same_series(
    network, store_url, change, follows
):
    net = network().run()
    net.add("c1", "users", (-5, -4))
    with net.store.write() as db:
        renaming.follow(db, [net.monitor])
        renaming.follow(db, [Monitor.model_validate(net.settings | {"name": "lte"} | change)])
        assert verdicts.count_standing(db, "lte", 0, verdicts.latest(db)) == follows
        warnings = renaming.unused_verdicts(db, ["lte"])
    assert ("of the monitor cells" in "".join(warnings)) != follows

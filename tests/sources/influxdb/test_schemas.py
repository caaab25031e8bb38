"""The ways in which people lay out their KPIs. Every test runs on each way of reading."""

import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import DAY, HOUR, MINUTE, SECOND, now
from tests.sources.influxdb.network import START, A, B

END = START + 3 * HOUR


def names(grid):
    return [entity.name for entity in grid.entities]


@pytest.mark.parametrize("apart", [0, MINUTE])
def test_a_tag_that_would_merge_series_stops_them_until_the_config_says_how(network, apart):
    for hour in range(2):
        network.write(
            ({**A, "kpi": "users"}, hour * HOUR, {"value": 4.0}),
            ({**A, "kpi": "bytes"}, hour * HOUR + apart, {"value": 100.0}),
        )
    with pytest.raises(
        InvalidInput, match=r"tag kpi \(bytes, users\).*\[cell, kpi\].*where.*variable_tag.*aggregate"
    ):
        network.read()
    with pytest.raises(InvalidInput, match="tag kpi"):
        network.read(entity=())
    grid = network.read(1, variable_tag="kpi")
    assert (grid.variables, grid.values.tolist()) == (("bytes", "users"), [[[100, 4]]])
    assert network.read(1, where={"kpi": "users"}).values.tolist() == [[[4]]]
    assert network.read(1, variables={"*": {"aggregate": "sum"}}).values.tolist() == [[[104]]]
    size = network.read(1, variable_tag="kpi", variables={"size": {"formula": "bytes / users"}})
    assert (size.values.tolist(), size.volumes.tolist()) == ([[[25]]], [[[4]]])


def test_only_the_series_that_would_be_merged_go_unscored(network):
    network.write(
        *[({**A, "carrier": one}, 0, {"x": 1.0}) for one in "12"],
        ({**B, "version": "1"}, 0, {"x": 1.0}),
        ({**B, "version": "2"}, 30 * MINUTE, {"x": 3.0}),
        ({**B, "collector": "core"}, 0, {"y": 5.0}),
    )
    source = network.source()
    grid = source.read(START, START + HOUR)
    assert (names(grid), grid.values.tolist()) == (["b"], [[[2, 5]]])
    assert "tag carrier" in source.problems()[0]
    network.write((A, DAY, {"x": 1.0}))
    source.read(START + DAY, START + DAY + HOUR)
    assert source.problems() == []


def test_one_name_on_two_sites_is_two_cells_even_while_one_is_silent(network):
    def point(site, cell, hour, value):
        return {"site": site, "cell": cell}, hour * HOUR, {"x": value}

    network.write(
        point("n", "1", 0, 1.0), point("s", "1", 0, 2.0), point("n", "1", 2, 3.0), point("n", "2", 0, 4.0)
    )
    source = network.source(group="site")
    grid = source.read(START, END)
    assert (names(grid), grid.values[:, 0, 0].tolist()) == (["2", "n/1", "s/1"], [4, 1, 2])
    restarted = network.source([(entity, START) for entity in grid.entities], group="site")
    for one in (source, restarted):
        assert names(one.read(START + HOUR, END)) == ["n/1"]
        assert_array_equal(one.read(START, END, grid.entities[2]).values, [[[2], [nan], [nan]]])

    network.write(point("n", "2", 3, 5.0), point("s", "2", 3, 6.0))
    later = source.read(END, END + HOUR)
    assert names(later) == ["2", "s/2"]
    restarted = network.source([(entity, START) for entity in later.entities], group="site")
    assert names(restarted.read(END, END + HOUR)) == ["2", "s/2"]


def test_measurements_are_the_kpis_of_one_monitor(network):
    network.write((A, 0, {"n": 4}), (B, 0, {"n": 5}), measurement="users")
    network.write((A, MINUTE, {"up": 1.0, "down": 2.0}), measurement="bytes")
    source = network.source(measurement=["users", "bytes", "typo"])
    grid = source.read(START, START + HOUR)
    assert grid.variables == ("users", "bytes.down", "bytes.up")
    assert_array_equal(grid.values[:, 0], [[4, 2, 1], [5, nan, nan]])
    assert "no points in typo" in source.problems()[0]


def test_events_are_aggregated_and_no_events_on_a_live_feed_is_zero(network):
    network.write(
        ({**A, "id": "1"}, 9 * SECOND, {"seconds": 5, "cause": "drop"}),
        ({**A, "id": "2"}, 2 * SECOND, {"seconds": 9, "cause": "end"}),
        (B, HOUR, {"seconds": 1}),
    )
    variables = {
        how: {"formula": "seconds", "aggregate": how} for how in ("sum", "count", "min", "max", "last")
    }
    source = network.source(
        variables=variables | {"cause": {"aggregate": "count"}, "cause=drop": {"aggregate": "sum"}}
    )
    grid = source.read(START, END)
    quiet = [0, 0, nan, nan, nan, 0, 0]
    assert_array_equal(grid.values[0], [[14, 2, 5, 9, 5, 2, 1], quiet, [nan] * 7])
    assert_array_equal(grid.values[1, :, 1], [nan, 1, nan])
    assert_array_equal(source.read(START + HOUR, END).values[0, 0], quiet)
    assert_array_equal(source.read(START, END, grid.entities[0]).values, grid.values[:1])


def test_a_dead_feed_and_a_late_report_are_not_zeros(network):
    closed = now() // HOUR * HOUR
    cells = [{"cell": str(number)} for number in range(6)]
    network.write(*[(cell, closed - START - hours * HOUR, {"x": 1}) for cell in cells for hours in (8, 2)])
    network.write(*[(cell, closed - START - 6 * HOUR, {"x": 1}) for cell in cells[1:]])
    network.write((cells[1], closed - START - HOUR, {"x": 1}))
    grid = network.source(variables={"x": {"aggregate": "sum"}}).read(closed - 8 * HOUR, closed)
    assert_array_equal(grid.values[0, :, 0], [1, nan, 0, nan, nan, nan, 1, nan])


def test_booleans_are_variables_and_a_named_string_gives_one_for_each_state(network):
    network.write(
        (A, 0, {"up": True, "mode": "open", "note": "x"}),
        (A, HOUR, {"up": False, "mode": "locked"}),
        *[(B, minute * MINUTE, {"note": str(minute)}) for minute in range(30)],
    )
    plain = network.source()
    assert (plain.variables(), plain.left_out()) == (("up",), ["mode (text)", "note (text)"])
    source = network.source(variables=["up", "mode", "note"])
    grid = source.read(START, END)
    assert grid.variables == ("up", "mode=locked", "mode=open")
    assert_array_equal(grid.values, [[[1, 0, 1], [0, 1, 0], [nan] * 3]])
    assert "'note' holds over 20 different texts" in source.problems()[0]


def test_a_new_field_is_taken_up(network):
    network.write((A, 0, {"x": 1.0}))
    source = network.source()
    assert source.variables() == ("x",)
    network.write((A, HOUR, {"y": 2.0}))
    assert source.variables() == ("x", "y")
    assert source.read(START, END).values[0, 1, 1] == 2


def test_a_field_that_turns_into_text_is_skipped_and_named(network):
    if network.client.major == 3:
        pytest.skip("a field cannot change its type")
    network.write((A, 0, {"x": 1, "y": 1.0}), (A, 14 * DAY, {"x": "12", "y": 2.0}))
    source = network.source(step="1d", variables={"x": {"aggregate": "sum"}, "y": {}})
    assert_array_equal(source.read(START + 14 * DAY, START + 15 * DAY).values, [[[nan, 2]]])
    assert_array_equal(source.read(START, START + 15 * DAY).values[0, ::14], [[1, 1], [nan, 2]])
    assert "'x' now holds text" in source.problems()[0]
    network.write((A, 28 * DAY, {"x": 3}))
    source.variables()
    assert source.problems() == []
    assert_array_equal(source.read(START + 14 * DAY, START + 29 * DAY).values[0, ::14, 0], [nan, 3])


def test_spans_give_each_entitys_first_and_last_period(network):
    network.write(
        *[(A, at * MINUTE, {"x": 1.0}) for at in (-5, 10, 70, 130, 190)], (B, 61 * MINUTE, {"y": 1.0})
    )
    spans = {entity.name: span for entity, span in network.source().spans(START, END).items()}
    assert spans == {"a": (START, START + 2 * HOUR), "b": (START + HOUR, START + HOUR)}


def test_running_totals_are_read_as_their_increases_however_the_time_is_cut(network):
    first = now() // HOUR * HOUR - 30 * HOUR

    def total(port, hour):
        return 10**15 + 7 * hour if port == "1" else 5 * (hour - 27 * (hour >= 27))  # which is reset

    network.write(
        *(
            (
                {**A, "port": port},
                first - START + hour * HOUR,
                {"octets": total(port, hour), "users": hour % 3},
            )
            for port in "12"
            for hour in range(30)
        )
    )

    def read(**keys):
        source = network.source(**keys)
        return [
            source.read(at, at + HOUR).values[0, 0].tolist() for at in (first + 26 * HOUR, first + 27 * HOUR)
        ]

    assert_array_equal(read(where={"port": "2"}), [[5, 2], [nan, 0]])
    assert read(variables={"*": {"aggregate": "sum"}})[0] == [12, 4]
    assert read(where={"port": "2"}, variables={"octets": {"counter": False}}) == [[130], [0]]
    assert read(where={"port": "1"}, variables={"users": {"counter": True}, "octets": {}})[0] == [1, 7]

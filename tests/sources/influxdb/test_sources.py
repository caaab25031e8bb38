"""InfluxQL and Flux against real servers. Every test runs on each way of reading."""

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.domain.grid import Entity
from kpiloop.domain.time import DAY, HOUR, MINUTE
from kpiloop.sources import grid as gridding
from kpiloop.sources import points
from kpiloop.sources.influxdb import influxql
from kpiloop.sources.influxdb.line_protocol import line
from tests.sources.influxdb.network import START, A, B

NAMES = [
    *(
        "a b",
        "a,b",
        "a=b",
        'say "hi"',
        "it's",
        "a\nb",
        "a\\nb",
        "a\rb",
        "a\tb",
        "a\\",
        "a\\\\",
        "a\\,b",
        "a\\ b",
    ),
    *(
        'a\\"',
        "DOMAIN\\host",
        "基站-7",
        "=1+1",
        "<b>x</b>",
        "${r._value}",
        "' OR 1=1 --",
        "#1",
        " a",
        "a ",
        "007",
    ),
    *(
        "a\N{SYMBOL FOR ESCAPE}0Ab",
        "\N{SYMBOL FOR ESCAPE}",
        '{"results":[',
        '"error":',
        "a\N{LINE SEPARATOR}b",
    ),
]


def test_every_numeric_field_but_the_label_is_read_and_missing_is_never_zero(network):
    network.write(
        (B, 0, {"users": 7, "drop": 0.5, "label": 1, "state": "up"}),
        (A, 2 * HOUR, {"drop": 0.0}),
        ({"cell": "later"}, 3 * HOUR, {"drop": 9.0}),
    )
    grid = network.read()
    assert (grid.variables, grid.start, grid.step, grid.values.dtype) == (
        ("drop", "users"),
        START,
        HOUR,
        "f4",
    )
    assert [entity.name for entity in grid.entities] == ["a", "b"]
    assert_array_equal(grid.values, [[[nan, nan], [nan, nan], [0, nan]], [[0.5, 7], [nan, nan], [nan, nan]]])


def test_a_time_without_samples_is_a_grid_without_entities(network):
    network.write((A, -HOUR, {"x": 1.0}))
    assert network.read().values.shape == (0, 3, 1)
    network.write(({"total": "all"}, 0, {"x": 1.0}))
    assert network.read().values.shape == (0, 3, 1)


def test_counters_are_summed_before_dividing(network):
    network.write(
        ({**A, "carrier": "1"}, 0, {"ok": 10, "tries": 10, "load": 1.0}),
        ({**A, "carrier": "2"}, 0, {"ok": 0, "tries": 5, "load": 2.0}),
        ({**A, "carrier": "3"}, 0, {"tries": 500}),
        ({**A, "carrier": "1"}, 30 * MINUTE, {"ok": 20, "tries": 25, "load": 6.0}),
        (A, HOUR, {"ok": 1, "tries": 2}),
        (A, 2 * HOUR, {"ok": 0, "tries": 0}),
    )
    ratio = {"numerator": "ok", "denominator": "tries"}
    grid = network.read(variables={"rate": ratio, "load": {"aggregate": "mean"}, "ok": {"aggregate": "max"}})
    assert_allclose(grid.values[0], [[0.75, 3, 20], [0.5, nan, 1], [nan, nan, 0]])
    assert_array_equal(grid.volumes[0, :, 0], [40, 2, 0])


def test_a_stamp_at_the_end_belongs_to_the_period_before(network):
    network.write(*[(A, minutes * MINUTE, {"x": float(minutes)}) for minutes in (0, 30, 60, 180, 181)])
    assert_array_equal(network.read(stamped="end").values[0, :, 0], [45, nan, 180])


@pytest.mark.parametrize(("stamped", "day"), [("start", 0), ("end", -1)])
def test_local_midnight_falls_in_the_same_day_in_summer_and_winter(network, stamped, day):
    source = network.source(step="1d", timezone="Europe/Madrid", stamped=stamped)
    for midnight in (-HOUR, 182 * DAY - 2 * HOUR):
        network.write((A, midnight, {"x": 1.0}))
        start = source.monitor.floor(START + midnight + day * DAY + 12 * HOUR)
        assert_array_equal(source.read(start - DAY, start + 2 * DAY).values[0, :, 0], [nan, 1, nan])


def test_entities_are_told_by_their_tags_filtered_and_given_their_latest_group(network):
    def cell(node, site, tech="4g"):
        return {"node": node, "cell": "1", "site": site, "tech": tech}

    network.write(
        (cell("n1", "old"), 0, {"x": 1.0}),
        (cell("n1", "new"), HOUR, {"x": 2.0}),
        (cell("n2", "new"), 0, {"x": 3.0}),
        (cell("n3", "new", "5g"), 0, {"x": 4.0}),
        ({"tech": "4g"}, 0, {"x": 99.0}),
    )
    source = network.source(entity=["node", "cell"], group="site", where={"tech": "4g"})
    grid = source.read(START, START + 2 * HOUR)
    assert [entity.name for entity in grid.entities] == ["n1/1", "n2/1"]
    assert grid.entities[0].tags == {"node": "n1", "cell": "1", "site": "new"}
    assert_array_equal(source.read(START, START + 2 * HOUR, grid.entities[0]).values, [[[1], [2]]])
    assert not source.read(START, START + HOUR, Entity("gone", {"node": "n9", "cell": "1"})).entities


def test_awkward_entity_names_come_back_as_they_were_and_select_only_themselves(network):
    network.write(*[({"cell": name}, 0, {"x": float(number)}) for number, name in enumerate(NAMES)])
    source = network.source()
    grid = source.read(START, START + HOUR)
    assert [entity.name for entity in grid.entities] == sorted(NAMES)
    for entity in grid.entities:
        assert source.read(START, START + HOUR, entity).values.tolist() == [[[NAMES.index(entity.name)]]]


def test_awkward_names_serve_as_measurement_tag_and_field(network):
    network.client.write(line(name, {f"{name}t{name}": name}, {name: 1.5}, START) for name in NAMES)
    for name in NAMES:
        grid = network.read(1, measurement=name, entity=f"{name}t{name}", where={f"{name}t{name}": name})
        assert (grid.variables, grid.entities, grid.values.tolist()) == ((name,), [Entity(name)], [[[1.5]]])


def test_mistakes_in_a_monitor_are_named(network):
    network.write((A, 0, {"x": 1.0, "state": "up", "barred": True}))
    with pytest.raises(InvalidInput, match=r"no series has the tag Cell.* the tags are cell"):
        network.read(entity="Cell")
    source = network.source(variables={"x": {}, "typo": {}, "y": {"formula": "x / state"}}, group="sight")
    assert_array_equal(source.read(START, START + HOUR).values, [[[1, nan, nan]]])
    assert [text.partition(";")[0] for text in source.problems()] == [
        "there is no tag 'sight'",
        "there is no field 'typo'",
        "the field 'state' holds text, not numbers",
    ]
    with pytest.raises(Unavailable, match="no points in kpis"):
        network.read(measurement="kpis")
    network.settings = network.settings.model_copy(update={"database": "absent"})
    with pytest.raises(Unavailable, match="absent"):
        network.read(variables=["x"])


def test_one_variable_reads_as_it_does_among_all(network):
    network.write((A, 0, {"x": 1.0, "y": 4.0, "z": 5.0}), (A, HOUR, {"x": 2.0, "z": 6.0}), (B, 0, {"x": 9.0}))
    variables = {"x": {}, "y": {}, "ratio": {"formula": "x / y"}, "z": {"volume": "x"}}
    source, span = network.source(variables=variables), (START, START + 2 * HOUR)
    whole = source.read(*span)
    for column, name in enumerate(whole.variables):
        one = source.read_variable(*span, whole.entities[0], name)
        assert one.variables == (("x", "z") if name == "z" else (name,))
        assert_array_equal(one.values[..., -1], whole.values[:1, :, column])
        if name in ("ratio", "z"):
            assert_array_equal(one.volumes[..., -1], whole.volumes[:1, :, column])


def test_history_begins_with_the_first_point_of_any_entity_and_field(network):
    network.write((A, 9 * HOUR, {"x": 1.0}), (B, 5 * HOUR + MINUTE, {"y": 1.0}), (B, 9 * HOUR, {"x": 1.0}))
    source, end = network.source(), START + 10 * HOUR
    for entity in source.read(START, end).entities:
        assert source.earliest(START, end, entity) == START + 5 * HOUR
        assert source.earliest(START, START + HOUR, entity) == START + HOUR


def test_too_many_series_are_refused(network, monkeypatch):
    monkeypatch.setattr(gridding, "MOST_SERIES", 3)
    network.write((A, 0, {"x": 1.0, "y": 1.0}), (B, 0, {"x": 1.0}))
    with pytest.raises(InvalidInput, match="limit of 3 series"):
        network.read()


def test_a_reply_of_many_chunks_and_blocks_gives_what_was_written(network, monkeypatch):
    monkeypatch.setattr(influxql, "BLOCK", 200)
    monkeypatch.setattr(points, "AT_ONCE", 150_000)
    values = np.random.default_rng(0).lognormal(0, 9, (30, 10_050, 2))
    values[1:, 20:] = nan
    network.write(
        *[
            ({"cell": f"{row:02}"}, int(period) * MINUTE, dict(zip("xy", values[row, period], strict=True)))
            for row, period in np.argwhere(np.isfinite(values[..., 0]))
        ]
    )
    grid = network.source(step="1m").read(START, START + 10_050 * MINUTE)
    assert_array_equal(grid.values, values.astype(np.float32))


OWN = """
import "strings"
from(bucket: "{}") |> range(start: v.timeRangeStart, stop: v.timeRangeStop)
|> filter(fn: (r) => strings.hasPrefix(v: r._measurement, prefix: "kpi"))
"""


@pytest.mark.parametrize(
    "ending",
    [
        "",
        '|> yield(name: "mean") // as Grafana writes it\n',
        '|> pivot(rowKey: ["_time"], columnKey: ["_field"], valueColumn: "_value")',
        '|> keep(columns: ["_time", "_field", "_value", "cell"]) |> group()',
    ],
)
def test_a_flux_query_of_ones_own_gives_the_grid_that_influxql_does(flux, ending):
    flux.write(
        ({**A, "carrier": "1"}, 0, {"x": 1.0, "y": 2.0}),
        ({**A, "carrier": "2"}, 0, {"x": 3.0, "y": 4.0}),
        (B, HOUR, {"y": 5.0}),
    )
    mean = {"*": {"aggregate": "mean"}}
    source = flux.source(flux=OWN.format(flux.settings.database) + ending, measurement=None, variables=mean)
    own, expected = source.read(START, START + 3 * HOUR), flux.read(flux=False, variables=mean)
    assert (own.entities, own.variables) == (expected.entities, expected.variables)
    assert_array_equal(own.values, expected.values)
    assert_array_equal(source.read(START, START + 3 * HOUR, own.entities[1]).values, expected.values[1:])


def test_mistakes_in_a_flux_query_are_named(flux):
    flux.write((A, 0, {"x": 1.0}))
    own = OWN.format(flux.settings.database)
    with pytest.raises(InvalidInput, match=r"v\.timeRangeStart"):
        flux.read(flux='from(bucket: "b") |> range(start: -1h)')
    with pytest.raises(InvalidInput, match="_time"):
        flux.read(flux=own + "|> mean()")
    with pytest.raises(Unavailable, match="undefined identifier nonsense"):
        flux.read(flux=own + "|> nonsense()")


def test_flux_needs_no_org_and_takes_hundreds_of_fields(flux):
    flux.write((A, 0, {f"k{number:03}": float(number) for number in range(300)}))
    flux.settings = flux.settings.model_copy(update={"org": None})
    assert_array_equal(flux.read(1).values[0, 0], range(300))


@pytest.mark.parametrize("stamped", ["start", "end"])
@pytest.mark.parametrize("minute", [0, 30])
def test_hours_follow_the_stamps_in_a_half_hour_zone(network, minute, stamped):
    network.write((A, minute * MINUTE, {"x": 1.0}))
    source = network.source(timezone="Asia/Kolkata", stamped=stamped)
    assert source.floor(START + 45 * MINUTE) == START + minute * MINUTE

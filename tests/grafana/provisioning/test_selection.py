"""Telling a chart's cells and KPIs from its queries."""

import re
from contextlib import suppress

import pytest

from kpiloop.domain.monitor import Monitor
from kpiloop.grafana.provisioning.schemas import Chart
from kpiloop.grafana.provisioning.selection import Unknown, described, selection
from tests.grafana.provisioning.noc import CELLS, built

RATIO = {"variables": {"drops": {}, "calls": {}, "rate": {"numerator": "drops", "denominator": "calls"}}}
FLUX = 'from(bucket: "kpis") |> range(start: v.timeRangeStart) |> filter(fn: (r) => r._measurement == "lte")'
DROPS_OF = f'{FLUX} |> filter(fn: (r) => r._field == "drops" and r.cell == "%s")'
ONE = ", but only while one value is chosen for $c"


def select(target, repeats=(), filtered=False, **monitor):
    target = {"query": target} if isinstance(target, str) else target
    chart = Chart(1, "", [target], list(repeats), [], filtered)
    return selection(chart, Monitor.model_validate(CELLS | RATIO | monitor))


@pytest.mark.parametrize(
    ("target", "shown"),
    [
        ("SELECT mean(drops) FROM lte WHERE cell = '$c' AND $timeFilter", "cell = $c and kpi = drops"),
        (built("drops", "[[c]]"), "cell = $c and kpi = drops"),
        (
            'select mean("drops") * 8 AS "calls" from "db"."rp"."lte" where ("cell"::tag =~ /^${c:regex}$/)',
            "cell = $c and kpi = drops",
        ),
        (
            "SELECT drops FROM lte -- WHERE cell = 'x'\nWHERE cell = 'a\\'s or b'",
            "cell = a's or b and kpi = drops",
        ),
        ("SELECT drops FROM lte WHERE cell =~ /$c/ AND time > now() - 1h", "cell =~ $c and kpi = drops"),
        (
            "SELECT drops FROM lte WHERE site = 'S' AND cell = 'a' OR cell = 'b'",
            "site = S and cell = a and kpi = drops; cell = b and kpi = drops",
        ),
        (
            "SELECT drops, calls FROM lte WHERE cell = 'a'",
            "cell = a and kpi = drops; cell = a and kpi = calls",
        ),
        ("SELECT 100 * sum(drops) / sum(calls) FROM lte WHERE cell = 'a'", "cell = a and kpi = rate"),
        (
            "SELECT d / c FROM (SELECT sum(drops) AS d, sum(calls) AS c FROM lte WHERE cell = 'a')",
            "cell = a and kpi = rate",
        ),
        (
            'SELECT mean("$k") FROM lte WHERE cell != \'a\' GROUP BY time(1h), "cell"',
            "cell != a and kpi = $k",
        ),
        ("SELECT mean(*) FROM lte WHERE site = '$s'", "site = $s and kpi =~ .*"),
        ("SELECT drops FROM lte WHERE cell = '$c' AND vendor = '$v'", f"cell = $c and kpi = drops{ONE}"),
        ("SELECT drops FROM lte WHERE cell = '$c' AND $more", f"cell = $c and kpi = drops{ONE}"),
        (
            f'{FLUX} |> filter(fn: (r) => r["_field"] == "drops" and r.cell == "${{c}}") // or r.cell == "b"',
            "cell = $c and kpi = drops",
        ),
        (
            f"{FLUX} |> filter(fn: (r) => contains(value: r.cell, set: ${{c:json}}))",
            "cell = $c and kpi =~ .*",
        ),
        (
            f'{FLUX} |> filter(fn: (r) => r.cell == "a" and (r._field == "drops" or r._field == "calls"))'
            ' |> pivot(rowKey: ["_time"]) |> map(fn: (r) => ({r with _value: r.drops / r.calls}))',
            "cell = a and kpi = rate",
        ),
        (
            {
                "rawSql": "SELECT $__dateBin(time) AS time, avg(drops) FROM lte "
                "WHERE $__timeFilter(time) AND cell IN ('a', ${c:singlequote}) GROUP BY 1"
            },
            "cell = a or $c and kpi = drops",
        ),
        (
            {
                "rawSql": "SELECT drops FROM lte WHERE cell = 'a' "
                "UNION ALL SELECT calls FROM lte WHERE cell = 'b'"
            },
            "cell = a and kpi = drops; cell = b and kpi = calls",
        ),
        (
            built("drops", "$c") | {"query": "SELECT calls FROM lte WHERE cell = 'a'"},
            "cell = $c and kpi = drops",
        ),
        (built("drops", "$c") | {"query": DROPS_OF % "$c"}, "cell = $c and kpi = drops"),
        (built("value", "") | {"measurement": None, "query": DROPS_OF % "a"}, "cell = a and kpi = drops"),
    ],
)
def test_a_query_gives_its_cells_and_kpis(target, shown):
    assert described(select(target)) == shown


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ("SELECT drops FROM lte_daily WHERE cell = 'a'", "no query on the measurement"),
        ({"expr": 'lte_drops{cell="a"}'}, "no query on the measurement"),
        (built("drops", "$c") | {"hide": True}, "no query on the measurement"),
        (built("drops", "$c") | {"query": DROPS_OF % "a"}, "in another language"),
        (built("drops", "$c") | {"rawSql": "SELECT drops FROM lte WHERE cell = 'a'"}, "in another language"),
        (
            f'x = {FLUX} x |> filter(fn: (r) => r.cell == "a")\nx |> filter(fn: (r) => r.cell == "b")',
            "has branches",
        ),
        ("SELECT mean(drops) FROM lte", "neither filters nor groups by cell"),
        ("SELECT drops FROM lte WHERE vendor = 'x' GROUP BY cell", "by the tag vendor"),
        ("SELECT drops FROM lte GROUP BY cell SLIMIT 5", "cannot follow"),
        ("SELECT drops - traffic FROM lte WHERE cell = 'a'", "worked out from drops and traffic"),
        (f'{FLUX} |> filter(fn: (r) => not r.cell == "a")', "cannot follow"),
        (f"{FLUX} |> filter(fn: (r) => r.cell == chosen)", "cannot follow"),
        ("SELECT drops FROM lte WHERE " + "(cell = 'a' OR cell = 'b') AND " * 30 + "time > 0", "no query"),
        ("SELECT drops FROM lte WHERE " + "(" * 500 + "cell = 'a'" + ")" * 500, "neither"),
    ],
)
def test_what_cannot_be_told_gives_a_reason(target, reason):
    with pytest.raises(Unknown, match=reason):
        select(target)


def test_any_part_of_a_query_gives_a_selection_or_a_reason():
    whole = "SELECT a / b FROM (SELECT sum(drops) AS a FROM lte WHERE (cell =~ /^$c$/ OR cell IN ('a')))"
    for query in whole, f'{FLUX} |> filter(fn: (r) => r.cell == "a") |> group(columns: ["cell"])':
        words = re.findall(r"\w+|\S+?", query)
        for text in (*(query[:at] for at in range(len(query))), *(query.replace(x, "", 1) for x in words)):
            with suppress(Unknown):
                assert select(text)["series"]


def test_a_repeated_or_filtered_chart_needs_one_cell():
    assert select(built("drops", "$c"), repeats=["c", "other"])["single"] == ["${c}"]
    assert select(built("drops", "$c"), filtered=True)["single"] == ["${c}"]


def test_a_kpi_may_be_named_by_its_measurement_and_a_tag():
    query = "SELECT mean(value) FROM lte WHERE cell = 'a' AND name = 'rrc (all)'"
    ((_, kpi),) = select(query, measurement=["lte", "nr"], variable_tag="name", variables={})["series"]
    names = ["lte.rrc (all)", "nr.rrc (all)", "lte.rrc (all).max", "lte.rrc all"]
    assert [name for name in names if re.search(kpi["values"][0], name)] == names[:1]


def test_telemetry_has_no_kpi_and_a_monitors_own_filter_is_known():
    found = select(
        "SELECT a - b FROM lte WHERE cell = 'a' AND net = '$n'", kind="telemetry", where={"net": "x"}
    )
    assert (described(found), found["where"]) == ("cell = a and net = $n", {"net": "x"})

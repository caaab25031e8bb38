"""Which of a monitor's series a chart shows, as the regions data source is told it."""

import re
from collections.abc import Iterator
from itertools import pairwise, product

from kpiloop.domain.monitor import Monitor
from kpiloop.grafana import tags
from kpiloop.grafana.provisioning import Json
from kpiloop.grafana.provisioning.queries import (
    FIELD,
    MEASUREMENT,
    VARIABLE,
    Condition,
    Query,
    queries,
    texts,
)
from kpiloop.grafana.provisioning.schemas import Chart
from kpiloop.sources.influxdb.line_protocol import restored


class Unknown(Exception):
    """Why a chart's series cannot be told."""


def selection(chart: Chart, monitor: Monitor) -> Json:
    """As `Selection` in grafana_panel/src/regions/select.ts."""
    series: list[list[Condition]] = []
    single: set[str] = set()
    reason = f"it has no query on the measurement of the monitor {monitor.name}"

    def read(text: str) -> Iterator[tuple[list[Condition], set[str]]]:
        nonlocal reason
        for query in queries(text):
            for conditions in query.alternatives:
                try:
                    yield from _series(chart, monitor, query, conditions)
                except Unknown as unknown:
                    reason = str(unknown)

    for target in (one for one in chart.targets if not one.get("hide")):
        readings = [list(read(text)) for text in texts(target)]
        if len({frozenset(frozenset(found) for found, _ in one) for one in readings}) > 1:
            reason = "its query holds a different one in another language too; copy its text into a new query"
            continue
        for found, variables in (one for reading in readings for one in reading):
            series += [found] if found not in series else []
            single |= variables
    if not series:
        raise Unknown(reason)
    used = {x for one in series for x in _variables(one)}
    if local := [name for name in chart.local if f"${{{name}}}" in used]:
        raise Unknown(f"${local[0]} belongs to its row or tab, and layers see only the dashboard's variables")
    # Every copy of a repeated chart gets the same annotations.
    single |= {f"${{{name}}}" for name in chart.repeats} & used
    optional = {
        "where": {tags.entity_key(key): value for key, value in monitor.where.items()},
        "single": sorted(single),
        "adhoc": [f"${{{name}}}" for name in chart.adhoc],
    }
    listed = [[one._asdict() | {"values": list(one.values)} for one in conditions] for conditions in series]
    return {"monitor": monitor.name, "series": listed} | {key: one for key, one in optional.items() if one}


def described(found: Json) -> str:
    either = [
        " and ".join(f"{one['key']} {one['operator']} {' or '.join(one['values'])}" for one in conditions)
        for conditions in found["series"]
    ]
    text = "; ".join(one or "every series" for one in either[:3]) + " and more" * (len(either) > 3)
    if single := found.get("single"):
        text += f", but only while one value is chosen for {' and '.join(single)}"
    return re.sub(r"\$\{(\w+)\}", r"$\1", text)


def _series(
    chart: Chart, monitor: Monitor, query: Query, conditions: list[Condition]
) -> Iterator[tuple[list[Condition], set[str]]]:
    """Conditions on annotation tags, and the variables that must have one value for them to be enough."""
    conditions = [Condition(restored(x.key), x.operator, tuple(map(restored, x.values))) for x in conditions]
    named = [x for one in conditions if one[:2] == (MEASUREMENT, "=") for x in one.values]
    tables = [x for x in named if x in monitor.measurements or f'"{x}"' in str(monitor.flux)]
    if not tables:
        return
    fixed = sorted(x for x in conditions if x.operator == "=" and x.values and not _variables([x]))
    if any(a.key == b.key and not {*a.values} & {*b.values} for a, b in pairwise(fixed)):
        raise Unknown("its query has branches that kpiloop cannot tell apart; give each a query of its own")
    keys = {*monitor.entity, monitor.group}
    naming = [one for one in conditions if one.key in keys]
    chosen = {one.key for one in naming if one.operator == "="}
    apart = "*" in query.grouped or keys & query.grouped
    if monitor.entity and not apart and not any(one.operator.startswith("=") for one in naming):
        raise Unknown(f"its query neither filters nor groups by {' or '.join(monitor.entity)}")
    # Annotations do not carry other tags, so a filter on those is harmless only on a chart of one entity.
    naming_kpis = FIELD, MEASUREMENT, monitor.variable_tag
    others = [one for one in conditions if one.key not in {*keys, *monitor.where, *naming_kpis}]
    narrowed = bool(others) or chart.filtered
    if narrowed and not chosen >= set(monitor.entity):
        what = next((f"the tag {one.key}" for one in others if one.key), "a rule that kpiloop cannot follow")
        raise Unknown(f"it chooses its series by {what}, and not by {' and '.join(monitor.entity)}")
    single = _variables([one for one in naming if one.key in monitor.entity]) if narrowed else set()
    kept = [x._replace(key=tags.entity_key(x.key)) for x in conditions if x.key in {*keys, *monitor.where}]
    if monitor.kind != "kpi":
        yield kept, single  # an anomaly is the whole entity's
        return
    for table in tables:
        yield [*kept, *_kpis(chart, monitor, query, conditions, table)], single


def _kpis(
    chart: Chart, monitor: Monitor, query: Query, conditions: list[Condition], table: str
) -> list[Condition]:
    """Conditions on the name of the KPI, which is made as `sources.variables.field_name` makes it."""
    fields = [one._replace(key="kpi") for one in conditions if one.key == FIELD]
    prefixes: list[tuple[str, ...]] = [(table,)] * (len(monitor.measurements) > 1)
    if tag := monitor.variable_tag:
        tagged = [one.values for one in conditions if one[:2] == (tag, "=")]
        if not tagged:
            raise Unknown(f"its query does not name a KPI in the tag {tag}")
        prefixes.append(tagged[0])

    lines = [frozenset(one.values) for one in fields if one.operator == "="] if fields else query.combined
    starts = [".".join(parts) + "." for parts in product(*prefixes)] if prefixes else [""]
    wanted = [{start + restored(field) for field in line} for start in starts for line in lines]
    derived = [
        name for name, x in monitor.variables.items() if x.expression and {*x.expression.fields} in wanted
    ]
    if chart.title in derived:  # several KPIs may be worked out from the same fields
        return [Condition("kpi", "=", (chart.title,))]
    if derived and (not fields or not monitor.variables.keys() & set.union(*wanted)):
        return [Condition("kpi", "=", tuple(derived))]
    if not fields:
        raise Unknown(f"no KPI of the monitor is worked out from {' and '.join(sorted(lines[0]))}")
    if not prefixes:
        return fields
    ending = _either(fields[0].values) if fields[0].operator == "=" else ".*"
    return [Condition("kpi", "=~", ("^" + r"\.".join(map(_either, prefixes)) + rf"(\.{ending})?$",))]


def _either(names: tuple[str, ...]) -> str:
    escaped = (
        x if re.fullmatch(VARIABLE, x) else re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", x) for x in names
    )
    return f"({'|'.join(escaped)})"


def _variables(conditions: list[Condition]) -> set[str]:
    found = (match for one in conditions for value in one.values for match in re.findall(VARIABLE, value))
    return {f"${{{''.join(match)}}}" for match in found}

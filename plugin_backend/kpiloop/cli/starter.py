"""The text of a starter config. Whatever is guessed from a name is marked as a proposal."""

import re
from collections.abc import Iterator, Mapping, Sequence

import yaml

from kpiloop.domain import kpi_names
from kpiloop.domain.time import format_duration
from kpiloop.sources.survey import Survey

HEAD = """\
# A starter config from `kpiloop init`. All keys are in docs/configuration.md.
# Lines marked "proposal" are guessed from names alone: check each one.
#
# Next: {next}
"""
VARIABLE_HELP = """\
# bad: the direction that is a fault (up, down or both).
# For a hard limit, add alert_below or alert_above, as in {bad: down, alert_below: 0.99}."""
GRAFANA = """\
# For annotations and alerts in Grafana:
# grafana:
#   url: http://localhost:3000
#   token: ${GRAFANA_TOKEN}
"""


def _yaml(value: str | Sequence[str]) -> str:
    """Text that the config reads back as it is."""
    if not isinstance(value, str):
        return _yaml(value[0]) if len(value) == 1 else f"[{', '.join(map(_yaml, value))}]"
    if re.fullmatch(r"\w[\w./-]*", value, re.ASCII) and value.lower() not in ("true", "false", "null"):
        return value
    literal = value.replace("${", "${KPILOOP_DOLLAR:-$}{")  # or it would name an environment variable
    return yaml.safe_dump(literal, default_style='"', allow_unicode=True, width=1 << 30).strip()


def config_text(surveys: Sequence[Survey], influxdb: Mapping[str, str], kind: str, next_step: str) -> str:
    """`influxdb` holds that section's keys. A value such as ${TOKEN} is left for the config to look up."""
    server = [f"  {key}: {one if one.startswith('${') else _yaml(one)}" for key, one in influxdb.items()]
    monitors = [f"  {line}" for survey in surveys for line in _monitor(survey, kind)]
    parts = [HEAD.format(next=next_step), "influxdb:", *server, "", GRAFANA, "monitors:", *monitors]
    return "\n".join(parts) + "\n"


def _monitor(survey: Survey, kind: str) -> Iterator[str]:
    monitor = survey.monitor
    yield f"- name: {_yaml(monitor.name)}"
    if kind != "kpi":
        yield f"  kind: {kind}"
    yield f"  measurement: {_yaml(monitor.measurements or monitor.name)}"
    if monitor.entity:
        yield f"  entity: {_yaml(monitor.entity)}"
    if monitor.group:
        yield f"  group: {_yaml(monitor.group)}  # proposal: its entities share incidents"
    if monitor.variable_tag:
        yield f"  variable_tag: {_yaml(monitor.variable_tag)}  # it names the KPI"
    if monitor.exclude:
        yield f"  exclude: {_yaml(monitor.exclude)}"
    yield f"  step: {format_duration(monitor.step)}"
    yield f"  timezone: {monitor.timezone}  # baselines follow local time, such as Europe/Madrid"
    yield "  # country: ES  # for weekends and holidays"
    yield "  variables:"
    if kind == "kpi":
        yield from (f"    {line}" for line in VARIABLE_HELP.splitlines())
    yield from (f"    {line}" for line in _variables(survey, kind == "kpi"))


def _variables(survey: Survey, propose: bool) -> Iterator[str]:
    if survey.events:
        field = f"`{(*survey.numbers, *survey.texts)[0]}`"
        name = "events" if "events" not in survey.numbers else "number_of_events"
        yield f"{name}: {{formula: {_yaml(field)}, aggregate: count}}  # proposal: each point is one event"
    ratios = kpi_names.ratios(survey.numbers) if propose else {}
    for name, (numerator, denominator, bad) in ratios.items():
        keys = f"numerator: {_yaml(numerator)}, denominator: {_yaml(denominator)}, bad: {bad}"
        yield f"{_yaml(name)}: {{{keys}}}  # proposal"
    in_ratios = {field for ratio in ratios.values() for field in ratio[:2]}
    for name in (one for one in survey.numbers if one not in ratios):  # a ratio replaces a ready-made rate
        direction = kpi_names.bad_direction(name) if propose else None
        if name in in_ratios and kpi_names.kind_of(name) != "traffic":
            yield f"# {_yaml(name)}: {{}}  # used in a ratio above"
        else:
            yield f"{_yaml(name)}: " + (f"{{bad: {direction}}}  # proposal" if direction else "{}")
    for name in survey.texts:
        yield f"# {_yaml(name)}: {{}}  # text: each of its states would be a variable"
    yield '# "*": {}  # every other numeric field, also new ones'

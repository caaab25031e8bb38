"""How each variable is read: from its settings and, where those are silent, from its name."""

import re

import numpy as np

from kpiloop.domain.arrays import Records, record_type
from kpiloop.domain.kpi_names import bad_direction, is_rate, kind_of
from kpiloop.domain.monitor import Monitor, Variable

RULE = record_type(
    "side",  # 1 if a rise is bad, -1 if a fall is, 0 if that is not known
    "declared",  # the config gave the side, or it is an availability. Other names only grade anomalies.
    "profile",  # its place among the declared variables
    "full",  # what a share is out of, 0 if it is no share, or NaN if its values must tell
    "amount",  # it grows with the traffic, as users and bytes do and a throughput does not
    "service",  # it measures the service itself, so its loss needs no counts to be believed
    "failures",  # it counts failures, or is their rate
    "weight",  # of what it loses
    "compared",  # entities can be compared by it, whatever their size
    *("below", "above", "min_change", "min_volume"),
)
SIDES = {"up": 1, "down": -1}
LEVELS = ("throughput", "delay", "quality")
DOWNTIME = 3.0  # a cell that is down loses every service at once


def rules_of(monitor: Monitor, variables: tuple[str, ...]) -> Records:
    rules = np.array([_rule(name, monitor.variable(name)) for name in variables], RULE)
    rules["profile"] = np.cumsum(rules["declared"]) - 1
    return rules


def _rule(name: str, variable: Variable) -> tuple[float, ...]:
    kind = kind_of(name)
    uptime = kind == "availability" and is_rate(name)
    declared = variable.bad in SIDES or (uptime and "bad" not in variable.model_fields_set)
    ratio = bool(variable.expression and variable.expression.is_ratio)
    percent = variable.unit == "%" or (ratio and bool(re.search(r"\b100\b", variable.formula or "")))
    rate = ratio or percent or bool(variable.volume) or is_rate(name)
    if kind in (*LEVELS, "resources") or (variable.unit and not percent):
        full = 0.0
    elif variable.numerator:
        full = 1
    else:
        full = 100 if percent else np.nan if rate or not kind else 0
    below, above = (np.nan if x is None else x for x in (variable.alert_below, variable.alert_above))
    return (
        SIDES.get(variable.bad) or SIDES.get(bad_direction(name) or "", 0),
        declared,
        0,
        full,
        not rate and kind not in (*LEVELS, "resources"),
        declared or kind in ("traffic", "availability"),
        kind == "failures",
        DOWNTIME if uptime else 1,
        kind in ("throughput", "delay") or (rate and (declared or ratio or kind is not None)),
        below,
        above,
        variable.min_change,
        # What `volume` counts is not known, so the default would be arbitrary.
        variable.min_volume if ratio or "min_volume" in variable.model_fields_set else 0,
    )

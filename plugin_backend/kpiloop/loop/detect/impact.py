"""What each anomaly cost, and so how severe it is. domain/impact.py has the terms."""

import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kpiloop.domain.anomalies import Anomaly
from kpiloop.domain.arrays import Flags, Floats
from kpiloop.domain.impact import BEYOND, FAILURES, HIGH, HOURS, LIMIT, MEDIUM, UNUSUAL, severity_of
from kpiloop.domain.kpi_names import is_rate, kind_of
from kpiloop.domain.monitor import Monitor, Variable
from kpiloop.domain.time import HOUR
from kpiloop.domain.traces import BREACH, HARMLESS, Traces
from kpiloop.domain.words import figure, words

DOWN = HOURS + "unavailable"
# A gauge, unlike a count of events, is multiplied by the time.
GAUGES = {"user-hours lost": r"\b(users?|ues?|subscribers)\b", "Erlang-hours lost": r"\berl(angs?)?\b"}

FAILED = {
    "drops": r"drop\w*|dcr|cdr|dr|abnorm\w*|retainability",
    "failed handovers": r"ho|hosr|handovers?",
    "failed set-ups": r"set ?ups?|stp|estab\w*|rrc|e ?rab|cssr|access\w*",
}


class Costs(NamedTuple):
    impact: Floats
    loss: Floats
    measure: NDArray[np.object_]


def costs(monitor: Monitor, traces: Traces, inside: Flags, thresholds: Floats) -> Costs:
    """Of each trace's samples that lie `inside` its anomaly."""
    hours, samples = monitor.step / HOUR, inside * (1 + traces.column("folded"))

    def total(values: Floats | Flags | float) -> Floats:
        return np.add.reduceat(np.nan_to_num(samples * values), traces.first, dtype=np.float64)

    measure = np.full(len(traces), UNUSUAL, object)
    if monitor.kind == "telemetry":
        impact = _graded(np.nan_to_num(traces.peak(traces.column("score"))), thresholds)
        return Costs(impact, total(hours), measure)

    harm, failures = traces.column("harm"), traces.column("failures")
    observed, expected = traces.column("observed"), traces.column("expected")
    impact = hours * total(hourly_impact(traces.column("cost"), traces.column("size"), harm))
    past, lost = hours * total(harm == BREACH), total(expected - observed)
    counted, full = total(np.isfinite(failures)) > 0, np.where(traces.peak(expected) > 2, 100, 1)
    below = total((harm == BREACH) * (expected - observed)) > 0
    failed, loss = total(failures), total(hours)
    numbers: dict[str, int] = {}
    column = np.array([numbers.setdefault(series.variable, len(numbers)) for series in traces.series])
    for name, number in numbers.items():
        variable, own = monitor.variable(name), np.flatnonzero(column == number)
        amounts, what = amount(name, variable, lost[own], hours, full[own])
        # Of the measures that apply, the last is taken.
        for applies, losses, text in (
            ((amounts > 0) & (what != UNUSUAL), amounts, what),
            (counted[own] & (failed[own] >= 1.5), failed[own], failures_of(name)),
            ((past[own] > 0) & below[own], past[own], _past("below", variable.alert_below, variable.unit)),
            ((past[own] > 0) & ~below[own], past[own], _past("above", variable.alert_above, variable.unit)),
        ):
            loss[own[applies]], measure[own[applies]] = losses[applies], text
    return Costs(impact.round(6), loss, measure)


def hourly_impact(cost: Floats, size: Floats, harm: Floats) -> Floats:
    """Whoever set a limit said that it matters, on a quiet cell too."""
    impact = np.nan_to_num(cost * size) * (harm != HARMLESS)
    return np.asarray(np.where(harm == BREACH, np.maximum(impact, MEDIUM), impact))


def _graded(peak: Floats, thresholds: Floats) -> Floats:
    """Telemetry has no service to lose, so its score is put on the same scale."""
    medium, high = thresholds[:, 1], thresholds[:, 2]
    between = MEDIUM + (HIGH - MEDIUM) * (peak - medium) / np.maximum(high - medium, 1e-9)
    return np.select(
        [peak <= medium, peak <= high], [0.99 * MEDIUM * peak / medium, between], HIGH * peak / high
    )


def _past(side: str, limit: float | None, unit: str) -> str:
    return f"{HOURS}{side} {LIMIT} {figure(limit or 0)} {unit}".strip()


def amount(name: str, variable: Variable, lost: Any, hours: float, full: Any) -> tuple[Any, str]:
    """From the sum of what each sample lacked, where the variable's name or unit says what that is.

    It takes numbers or arrays. An amount that is not above zero is no loss.
    """
    measure = _measure(name, variable.unit, bool(variable.expression and variable.expression.is_ratio))
    if measure == FAILURES:
        return -lost * (lost < -1.5), failures_of(name)
    return lost * (hours / full if measure == DOWN else hours if measure in GAUGES else 1), measure


@cache
def failures_of(name: str) -> str:
    plain = words(name)
    found = (what for what, pattern in FAILED.items() if re.search(rf"\b({pattern})\b", plain))
    return f"{next(found, 'failures')} {BEYOND}"


@cache
def _measure(name: str, unit: str, ratio: bool) -> str:
    kind, plain = kind_of(name), words(f"{name} {unit}")
    if kind == "availability" and (ratio or unit == "%" or is_rate(name)):
        return DOWN
    if ratio or is_rate(name) or re.search(r"[%/]|bps", unit.lower()):
        return UNUSUAL
    if kind == "traffic":
        gauges = (measure for measure, pattern in GAUGES.items() if re.search(pattern, plain))
        return next(gauges, f"{unit or name} lost")
    return FAILURES if kind == "failures" else UNUSUAL


def cost_missing(anomaly: Anomaly, step: int, entities: int) -> None:
    """Nothing says how a silent entity is doing, so it counts as down."""
    anomaly.loss, anomaly.measure = (anomaly.end + step - anomaly.start) / HOUR, HOURS + "without data"
    least, affected = (HIGH, entities) if anomaly.cause == "dead_feed" else (MEDIUM, 1)
    anomaly.impact = max(anomaly.loss * affected, least)
    anomaly.severity = severity_of(anomaly.impact)

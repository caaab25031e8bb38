"""Impact: what an anomaly cost.

Its `impact` compares between cells and KPIs: it counts hours of a typical cell's whole service.
Its `loss` is in the KPI's own terms, which its `measure` names, as in 340 "user-hours lost".
"""

from functools import lru_cache
from typing import TYPE_CHECKING

from kpiloop.domain.words import counted, figure

if TYPE_CHECKING:
    from kpiloop.domain.anomalies import Anomaly, Incident

MEDIUM, HIGH = 0.3, 3.0  # the impact from which an anomaly has each severity
BEYOND = "beyond the usual"
FAILURES = f"failures {BEYOND}"
HOURS = "hours "  # a measure that starts so is a time
WORSE_DAILY = "worse than similar ones"
LIMIT = "the limit of"
UNUSUAL = HOURS + "unlike the usual"
MAGNITUDES = ((1e12, " trillion"), (1e9, " billion"), (1e6, " million"), (0, ""))


def severity_of(impact: float) -> int:
    """An index into SEVERITIES."""
    return (impact >= MEDIUM) + (impact >= HIGH)


def impact_text(one: "Anomaly | Incident") -> str:
    """Such as "about 1,900 failures beyond the usual". Empty if nothing was measured."""
    if not one.measure:
        return _change(one)
    if one.measure == WORSE_DAILY:
        return f"usually {figure(one.observed or 0)}; others have {figure(one.expected or 0)}"
    if not one.measure.startswith(HOURS):
        return f"about {_rounded(one.loss)} {one.measure}"
    if one.measure == UNUSUAL and (change := _change(one)):
        return f"{change} for {_duration(one.loss)}"
    return f"{_duration(one.loss)} {one.measure.removeprefix(HOURS)}"


def scope_text(cause: str, episodes: int, extent: int, group: str | None) -> str:
    """Such as "4 times" or "on 12 sites", if there is more to it than one anomaly in one place."""
    parts = (
        cause if cause in ("slide", "chronic") else "",
        f"{episodes:,} times" if episodes > 1 else "",
        f"on {counted(extent, group or 'entity')}" if extent > 1 else "",
    )
    return ", ".join(filter(None, parts))


def _change(one: "Anomaly | Incident") -> str:
    expected, observed = one.expected, one.observed
    if expected is None or observed is None or expected == observed:
        return ""
    side = "above" if observed > expected else "below"
    if expected <= 0 or observed < 0:
        return f"{figure(abs(observed - expected))} {side} the usual"
    if observed >= 2 * expected:
        return f"{_rounded(observed / expected)} times the usual"
    return f"{_rounded(100 * abs(observed / expected - 1))}% {side} the usual"


def _rounded(value: float) -> str:
    """Two digits: a loss is an estimate."""
    return _spelt_out(f"{value:.2g}")


@lru_cache(4096)  # a list of anomalies repeats few
def _spelt_out(digits: str) -> str:
    value = float(digits)
    size, name = next(magnitude for magnitude in MAGNITUDES if abs(value) >= magnitude[0])
    return figure(value / (size or 1)) + name


@lru_cache(4096)
def _duration(hours: float) -> str:
    for unit, size, least in (("days", 24, 48), ("h", 1, 1), ("min", 1 / 60, 1 / 60)):
        if hours >= 0.999 * least:
            return f"{_rounded(hours / size)} {unit}"
    return f"{_rounded(3600 * hours)} s"

"""The LTE paper's three thresholds, which every detector shares."""

from typing import Literal, NamedTuple

Severity = Literal["low", "medium", "high"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high")


class Thresholds(NamedTuple):
    """On the detector's own scale. `low` is the alert line; the other two grade telemetry's severity."""

    low: float
    medium: float
    high: float

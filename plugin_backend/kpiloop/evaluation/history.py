"""A replay day by day, from the first day that is scored."""

from typing import get_args

import numpy as np

from kpiloop.domain.arrays import Floats, Ints
from kpiloop.domain.time import DAY
from kpiloop.domain.verdicts import VerdictKind
from kpiloop.evaluation.metrics import Quality
from kpiloop.evaluation.replay import Result

KINDS: tuple[VerdictKind, ...] = get_args(VerdictKind)


def scored_days(result: Result) -> range:
    """Counted from zero, at the first sample."""
    return range(result.warmup // DAY, result.days)


def daily_quality(result: Result, days: int = 1) -> list[Quality]:
    """Of each stretch of so many days. An event that crosses from one to the next counts in both."""
    return [
        result.quality(since=max(day * DAY, result.warmup), until=(day + days) * DAY)
        for day in scored_days(result)[::days]
    ]


def daily_thresholds(result: Result) -> Floats:
    """Days x (low, medium, high): the monitor's thresholds in force on each day."""
    versions = [one for one in reversed(result.progress.versions) if one.outcome != "rejected"]
    mornings = result.start + np.array(scored_days(result)) * DAY
    latest = np.searchsorted([one.at for one in versions[1:]], mornings, "right")
    return np.array([(versions[at].low, versions[at].medium, versions[at].high) for at in latest])


def daily_verdicts(result: Result) -> Ints:
    """Days x KINDS: the verdicts given at the end of each day."""
    given = {counts.day: [getattr(counts, kind) for kind in KINDS] for counts in result.progress.days}
    evenings = (result.start + (day + 1) * DAY for day in scored_days(result))
    return np.array([given.get(evening // DAY * DAY, [0] * len(KINDS)) for evening in evenings])

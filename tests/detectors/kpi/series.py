"""Simulated series, and what the default detector makes of them."""

from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np

from kpiloop.detectors.contract import Samples
from kpiloop.detectors.kpi.robust import Robust
from kpiloop.domain.calendar import Calendar
from kpiloop.domain.time import DAY, HOUR, from_datetime
from kpiloop.domain.traces import ALARM, NORMAL

MONDAY = from_datetime(datetime(2025, 3, 3, tzinfo=UTC))
NOON = 22 * 24 + 12  # of the fourth Tuesday


def clock_of(days=35, step=HOUR, calendar=None):
    return (calendar or Calendar()).clock(MONDAY + step * np.arange(days * DAY // step), step)


def traffic(days=35, step=HOUR, calendar=None, noise=0.04, seed=0):
    """Busy by day, and less so on days off."""
    clock = clock_of(days, step, calendar)
    daytime = (1 - np.cos(2 * np.pi * (clock.slot + 0.5) * step / DAY)) / 2
    shape = 30 + 100 * daytime * np.where(clock.day_off, 0.5, 1)
    return shape * np.random.default_rng(seed).normal(1, noise, len(shape)).clip(0)


def run(values, step=HOUR, marks=None, calendar=None, state=None, since=0):
    """`changes` are the last samples of the anomalies that ended as a change of level."""
    detector = Robust(step, ("kpi",), None)
    marked = np.zeros(len(values), np.uint8)
    for mark, where in (marks or {}).items():
        marked[where] = mark
    clock = clock_of(len(values) * step // DAY, step, calendar)[since:]
    samples = Samples(np.asarray(values, np.float32)[None, since:, None], marked[None, since:, None], clock)
    state = detector.fresh(1) if state is None else detector.rewound(state)
    scores = detector.score(state, samples, np.array([[detector.thresholds]], np.float32))
    level = scores.level[0, :, 0]
    last = (level != NORMAL) & (np.roll(level, -1) == NORMAL)
    return SimpleNamespace(
        alarms=(since + np.flatnonzero(level == ALARM)).tolist(),
        changes=(since + np.flatnonzero(scores.level_changed[0, :, 0] & last)).tolist(),
        state=state,
        **{name: getattr(scores, name)[0, :, 0] for name in ("score", "expected", "spread")},
    )

"""The default KPI detector: what it keeps of each series, and how that is laid out for the kernel.

A series has a profile: for each time of day, the median of its last five working days or days off,
plus what is special about the weekday. Three forecasts add the level of the last few samples, hours
and days to it. The score says how far a sample lies from all three, in units of their usual error.
"""

from typing import Any

import numpy as np

from kpiloop.detectors.contract import Detector, Samples, Scores, State
from kpiloop.detectors.kpi import robust_kernel as kernel
from kpiloop.detectors.kpi.robust_kernel import FORECAST, HOURS, RECENT, RISES, RUNNING, SIGNALS
from kpiloop.domain.arrays import Floats
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.time import DAY, MINUTE


class Robust(Detector):
    kind = "kpi"
    signals = SIGNALS
    thresholds = Thresholds(7.5, 15.0, 60.0)

    def __init__(self, step: int, variables: tuple[str, ...], options: Any) -> None:
        super().__init__(step, variables, options)
        day = DAY // step
        cycle = max(day, 4)  # at long steps, a day holds too few samples to learn from
        self.slots = min(day, DAY // MINUTE)
        self.training = max(3 * DAY, 5 * step)
        self.memory = 21 * DAY
        # Each further KPI of an entity is a further chance of a false alarm, so a rise must show more.
        # Counters burst upward all the time; falls are rarer, and are what an outage looks like.
        kpis = max(len(variables), 1)
        self.spans = kernel.Spans(
            day=day,
            cycle=cycle,
            training=self.training // step,
            shift=max(5 * day // 2, 7),
            rates=((6 * cycle) ** -0.2, (6 * cycle) ** -0.55, 1 / (6 * cycle)),
            divisor=kpis**0.15,
            peak_share=RISES + 0.07 * float(np.log(kpis)),
        )

    def fresh(self, entities: int) -> State:
        series = entities, len(self.variables)
        return {
            "recent": np.full((*series, self.slots, 2, len(RECENT)), np.nan, np.float32),
            "weekly": np.zeros((*series, 7, self.slots), np.float32),
            "noise": np.ones((*series, min(self.slots, HOURS)), np.float32),
            "forecasts": np.zeros((*series, 3, len(FORECAST))),
            "running": np.zeros((*series, len(RUNNING))),
            "ticks": np.zeros((*series, 2), np.int64),
        }

    def score(self, state: State, samples: Samples, thresholds: Floats) -> Scores:
        clock, shape = samples.clock, samples.values.shape
        score, expected, spread = (np.full(shape, np.nan, np.float32) for _ in range(3))
        level, signals = np.zeros(shape, np.int8), np.zeros((*shape, len(SIGNALS)), np.float32)
        slot = clock.slot * self.slots // self.spans.day
        opens = (clock.slot - 1) * self.slots // self.spans.day != slot
        hour = slot * state["noise"].shape[2] // self.slots
        weekday = np.where(clock.holiday, -1, clock.weekday)
        when = np.array([clock.tick, slot, hour, clock.day_off, weekday, opens], np.int64)
        records = {"recent": RECENT, "forecasts": FORECAST, "running": RUNNING}
        arrays: Any = tuple(
            state[name].view(records[name])[..., 0] if name in records else state[name]
            for name in ("recent", "weekly", "noise", "forecasts", "running", "ticks")
        )
        given = samples.values, samples.marks, np.ascontiguousarray(thresholds[..., 0])
        kernel.advance(self.spans, when, given, arrays, (score, level, signals, expected, spread))
        return Scores(score, level, signals, expected, spread)

"""The default KPI detector.

A series has a profile: a mean for each time of day, on working days and on days off. Two forecasts add to
it the level of the last samples and of the last day. The score says how far a sample lies from both, in
units of their usual errors.
"""

from typing import Any

import numpy as np

from kpiloop.detectors.contract import Detector, Samples, Scores, State
from kpiloop.detectors.kpi.robust_kernel import advance
from kpiloop.detectors.kpi.robust_state import PERIODS, SERIES, SLOT, TIME, Tuning
from kpiloop.domain.arrays import Floats, as_records
from kpiloop.domain.calendar import Clock
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.time import DAY, MINUTE


class Robust(Detector):
    kind = "kpi"
    signals = ("jump", "deviation")  # the two forecasts' signed errors, in units
    thresholds = Thresholds(7.5, 15.0, 60.0)

    def __init__(self, step: int, variables: tuple[str, ...], options: Any) -> None:
        super().__init__(step, variables, options)
        self.tuning = Tuning.at(step)
        self.training, self.memory = self.tuning.training * step, 21 * DAY
        self.slots = min(DAY // step, 48 if step >= 15 * MINUTE else 144)  # of a day
        self._columns = {name: column for column, name in enumerate(variables)}  # `only` keeps them

    def fresh(self, entities: int) -> State:
        """Records, as their bytes. The system gives memory to zeros only when they are written."""
        shape = entities, len(self.variables)
        return {
            "series": np.zeros((*shape, SERIES.itemsize), np.uint8),
            "profile": np.zeros((*shape, 2 * self.slots, SLOT.itemsize), np.uint8),
        }

    def rewound(self, state: State) -> State:
        """It keeps what `memory` is too short to show: month ends, and the baseline before a long outage."""
        past, columns = super().rewound(state), [self._columns[name] for name in self.variables]
        live = {name: state[name].take(columns, axis=1) for name in past}
        series = as_records(live["series"], SERIES)
        as_records(past["series"], SERIES)["month_ends"] = series["month_ends"]
        down = series["outage"] >= (self.memory - self.training) // self.step
        for name, array in past.items():
            array[down] = live[name][down]
        return past

    def score(self, state: State, samples: Samples, thresholds: Floats) -> Scores:
        shape = samples.values.shape
        score, expected, spread = (np.full(shape, np.nan, np.float32) for _ in range(3))
        level, changed = np.zeros(shape, np.int8), np.zeros(shape, bool)
        signals = np.zeros((*shape, len(self.signals)), np.float32)
        advance(
            self.tuning,
            (self._times(samples.clock), samples.values, samples.marks, thresholds[..., 0].copy()),
            (as_records(state["series"], SERIES), as_records(state["profile"], SLOT)),
            (score, level, signals, expected, spread, changed),
        )
        return Scores(score, level, signals, expected, spread, level_changed=changed)

    def _times(self, clock: Clock) -> Any:
        day, periods = self.tuning.day, min(PERIODS, self.tuning.day)
        # Each step of both kinds of day is worked out once, unless there are fewer samples than that.
        once = len(clock.slot) > 2 * day
        off, at = np.divmod(np.arange(2 * day), day) if once else (clock.day_off, clock.slot)
        times, slot = np.empty(len(at), TIME), at * self.slots // day
        times["slot"], times["twin"] = slot + self.slots * off, slot + self.slots * (1 - off)
        times["hour"] = at * 24 // day
        for name, beside in (("period", 0), ("before", -1), ("after", 1)):
            times[name] = (at * periods // day + beside) % periods
        if once:
            times = times.take(clock.slot + day * clock.day_off)
        times["tick"], times["day"] = clock.tick, clock.day
        first = clock.day.min(initial=np.iinfo(np.int32).max)
        months = np.arange(first, clock.day.max(initial=0) + 2).astype("M8[D]").astype("M8[M]").astype(int)
        times["month_end"] = (np.diff(months) * (1 + months[1:] % 2))[clock.day - first]
        return times

"""The three-threshold detector of Burgueño et al., Sensors 20(24):7232, 2020, doi:10.3390/s20247232.

A sample's score, d, is its distance from the mean of its time of day, on a scale where the training
mean ± k standard deviations spans one. A sudden large d is an alert, and alerts close together
confirm an anomaly. The anomalous state is ALARM; the border state and lone alerts are CANDIDATE.
"""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from kpiloop.detectors.contract import EXCLUDE, RESET, Detector, Samples, Scores, State
from kpiloop.domain.arrays import Flags, Floats, Ints, kernel
from kpiloop.domain.monitor import Duration, Settings
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.time import DAY
from kpiloop.domain.traces import ALARM, CANDIDATE, NORMAL

MOST_SLOTS = 1440  # samples under a minute apart share a slot
NEAR = 0.9  # a sample that would be an alert at this share of `low` is a candidate
FARTHEST = 1e6
LARGEST = float(np.finfo(np.float32).max)

USUAL, ANOMALOUS, BORDER = 0, 1, 2
# What a series remembers beside its profiles. All are zero when it has shown nothing yet.
AGE, SEEN, ZEROS, MEAN, SQUARES, WIDTH, PHASE, QUIET, PREVIOUS, ALERT_LAG, STRONG_LAG = range(11)


class Paper(Detector):
    class Options(Settings):
        training: Duration = Field(5 * DAY, gt=0, le=366 * DAY)
        k: float = Field(3, ge=0.1, le=100)
        max_lag: int = Field(3, ge=1, le=100_000)
        max_dif: float = Field(0.75, gt=0, le=1)  # a share of `low`, so that it follows what is learnt
        low: float = Field(0.27, ge=0.001)
        medium: float = 0.33
        high: float = Field(0.43, le=1000)

        @model_validator(mode="after")
        def _rising(self) -> Self:
            if not self.low <= self.medium <= self.high:
                raise ValueError("the thresholds must rise: low, then medium, then high")
            return self

    kind = "kpi"

    def __init__(self, step: int, variables: tuple[str, ...], options: Options) -> None:
        super().__init__(step, variables, options)
        self.thresholds = Thresholds(options.low, options.medium, options.high)
        self.training = max(-(-options.training // step), 2) * step
        self.memory = 3 * self.training
        self._per_slot = -(-(DAY // step) // MOST_SLOTS)
        self._slots = -(-(DAY // step) // self._per_slot)

    def fresh(self, entities: int) -> State:
        series = (entities, len(self.variables))
        return {
            "memory": np.zeros((*series, STRONG_LAG + 1)),
            "profiles": np.full((*series, 2, self._slots), np.nan, np.float32),  # working days, days off
            "counts": np.zeros((*series, 2, self._slots), np.uint16),  # training samples behind each mean
            "yesterday": np.zeros((*series, self._slots), np.float32),  # each slot's last d
        }

    def score(self, state: State, samples: Samples, thresholds: Floats) -> Scores:
        shape, clock, options = samples.values.shape, samples.clock, self.options
        score, expected, spread = (np.empty(shape, np.float32) for _ in range(3))
        level = np.empty(shape, np.int8)
        _scan(
            (samples.values, samples.marks, thresholds),
            (
                (clock.slot // self._per_slot).astype(np.uint32),
                clock.day_off.astype(np.uint32),
                (clock.slot + 1) % self._per_slot == 0,
            ),
            (state["memory"], state["profiles"], state["counts"], state["yesterday"]),
            (score, level, expected, spread),
            self.training // self.step,
            min(DAY / self.training, 1.0) / self._per_slot,  # the paper's T/S
            float(options.k),
            options.max_lag,
            float(options.max_dif),
        )
        return Scores(score, level, np.empty((*shape, 0), np.float32), expected, spread)


@kernel
def _train(memory: Floats, value: float) -> None:
    memory[SEEN] += 1
    memory[ZEROS] += value == 0
    change = value - memory[MEAN]
    memory[MEAN] += change / memory[SEEN]
    memory[SQUARES] += change * (value - memory[MEAN])


@kernel
def _width(memory: Floats, k: float) -> float:
    """What maps to one. A constant series has no deviation, so it takes 1% of its value, or one unit."""
    deviation, size = np.sqrt(memory[SQUARES] / memory[SEEN]), abs(memory[MEAN])
    if deviation > 1e-7 * size:
        return float(2 * k * deviation)
    return float(0.01 * size) if size else 1.0


@kernel
def _scan(
    given: tuple[Floats, Ints, Floats],
    clock: tuple[Ints, Ints, Flags],
    state: tuple[Floats, Floats, Ints, Floats],
    out: tuple[Floats, Ints, Floats, Floats],
    training: int,
    weight: float,
    k: float,
    max_lag: int,
    max_dif: float,
) -> None:
    values, marks, thresholds = given
    slots, days_off, ends_slot = clock
    memories, profiles, counts, yesterday = state
    scores, levels, expecteds, spreads = out
    for e in range(values.shape[0]):
        for v in range(values.shape[2]):
            memory = memories[e, v]
            low, medium = np.float64(thresholds[e, v, 0]), np.float64(thresholds[e, v, 1])
            width, previous = memory[WIDTH], memory[PREVIOUS]
            scale, spread = 1 / width, min(low * width, LARGEST)
            phase, quiet = int(memory[PHASE]), int(memory[QUIET])
            # For how many more samples the last alert, and the last medium or high one, can confirm.
            alert_lag, strong_lag = int(memory[ALERT_LAG]), int(memory[STRONG_LAG])
            for t in range(values.shape[1]):
                value, mark, slot, day = np.float64(values[e, t, v]), marks[e, t, v], slots[t], days_off[t]
                known = abs(value) <= LARGEST
                if mark & RESET:
                    memory[:], profiles[e, v], counts[e, v], yesterday[e, v] = 0, np.nan, 0, 0
                    width, previous, phase, quiet, alert_lag, strong_lag = 0.0, 0.0, USUAL, 0, 0, 0

                if width == 0:
                    scores[e, t, v] = expecteds[e, t, v] = spreads[e, t, v] = np.nan
                    levels[e, t, v] = NORMAL
                    if known and not mark & EXCLUDE:
                        _train(memory, value)
                        count = counts[e, v, day, slot] = min(counts[e, v, day, slot] + 1, 65_535)
                        mean = profiles[e, v, day, slot] if count > 1 else value
                        profiles[e, v, day, slot] = mean + (value - mean) / count
                    memory[AGE] += memory[SEEN] > 0
                    # Training that was mostly gaps goes on.
                    if memory[AGE] >= training and memory[SEEN] >= max(training / 4, 2):
                        width = _width(memory, k)
                        scale, spread = 1 / width, min(low * width, LARGEST)
                    continue

                mean = expected = np.float64(profiles[e, v, day, slot])
                if counts[e, v, day, slot] == 0:
                    # Training never saw this slot: judge by the other kind of day too, whichever is nearer.
                    other = np.float64(profiles[e, v, 1 - day, slot])
                    other = memory[MEAN] if np.isnan(other) else other
                    if not abs(value - mean) <= abs(value - other):
                        expected = other
                    if np.isnan(mean) and known and not mark & EXCLUDE:
                        mean = profiles[e, v, day, slot] = value
                expecteds[e, t, v], spreads[e, t, v] = expected, spread

                d, level = np.nan, NORMAL
                if known:
                    d = min(abs(value - expected) * scale, FARTHEST)
                    strength = min(d, max(abs(d - previous), abs(d - yesterday[e, v, slot])))
                    if strength > NEAR * low or phase != USUAL:
                        alert, strong = strength > low, d > medium
                        follows = alert_lag == max_lag or strong_lag > 0 or (strong and alert_lag > 0)
                        if (alert and follows) or (strong and phase == BORDER):
                            phase, quiet = ANOMALOUS, 0
                        elif phase != USUAL and d < max_dif * low:
                            # A dead cell's zero at night is near its profile, but is no recovery.
                            quiet += value != 0 or 2 * memory[ZEROS] > memory[SEEN]
                            phase = USUAL if quiet >= max_lag else BORDER
                        if alert:
                            alert_lag = max_lag + 1
                            strong_lag = alert_lag if strong else strong_lag
                        if phase == ANOMALOUS:
                            level = ALARM
                        elif phase == BORDER or strength > NEAR * low:
                            level = CANDIDATE
                    if phase == USUAL and not mark & EXCLUDE:
                        # Bounded, or one absurd sample would spoil its slot for months.
                        profiles[e, v, day, slot] = mean + weight * min(max(value - mean, -width), width)
                    previous = d
                    if ends_slot[t]:
                        yesterday[e, v, slot] = d
                scores[e, t, v], levels[e, t, v] = d, level
                alert_lag, strong_lag = max(alert_lag - 1, 0), max(strong_lag - 1, 0)
            memory[WIDTH], memory[PREVIOUS], memory[PHASE], memory[QUIET] = width, previous, phase, quiet
            memory[ALERT_LAG], memory[STRONG_LAG] = alert_lag, strong_lag

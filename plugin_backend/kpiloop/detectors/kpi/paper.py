"""The three-threshold detector of Burgueño et al., Sensors 20(24):7232, 2020, doi:10.3390/s20247232.

A sample's score, d, is its distance from the mean of its time of day, on a scale where the training
mean ± k standard deviations spans one. A sudden large d is an alert, and alerts close together
confirm an anomaly. The anomalous state is ALARM; the border state, lone alerts and near
misses are CANDIDATE.
"""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from kpiloop.detectors.contract import EXCLUDE, RESET, Detector, Samples, Scores, State
from kpiloop.domain.arrays import Floats, Ints, kernel
from kpiloop.domain.monitor import Duration, Settings
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.time import DAY
from kpiloop.domain.traces import ALARM, CANDIDATE

MAX_SLOTS = 1440  # samples under a minute apart share a slot
NEAR = 0.8  # what would be an anomaly at this share of the thresholds is a candidate
MAX_SCORE = 1e6
LARGEST = float(np.finfo(np.float32).max)

USUAL, ANOMALOUS, BORDER = 0, 1, 2  # the paper's states
# What a series remembers beside its profiles. All are zero when it has shown nothing yet.
AGE, SEEN, ZEROS, MEAN, SQUARES, WIDTH, TRAINED, PHASE, QUIET, PREVIOUS = range(10)
# What the kernels know of each time. ENDED is the slot that it ends, else a spare one. OWN and OTHER
# are its places in the profile, by kind of day.
SLOT, ENDED, OWN, OTHER = range(4)


class Paper(Detector):
    class Options(Settings):
        training: Duration = Field(5 * DAY, gt=0, le=366 * DAY)
        k: float = Field(3, ge=0.1, le=100)
        max_lag: int = Field(3, ge=1, le=1440)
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
    signals = ("trigger",)  # the `low` below which a sample confirms an anomaly; zero if far off

    def __init__(self, step: int, variables: tuple[str, ...], options: Options) -> None:
        super().__init__(step, variables, options)
        self.thresholds = Thresholds(options.low, options.medium, options.high)
        self.training = max(-(-options.training // step), 2) * step
        self.memory = 6 * self.training  # by then under 2% of a working day's mean is from training
        self._columns = {name: column for column, name in enumerate(variables)}  # `only` keeps them
        self._per_slot = -(-(DAY // step) // MAX_SLOTS)
        self._slots = -(-(DAY // step) // self._per_slot)

    def fresh(self, entities: int) -> State:
        series = (entities, len(self.variables))
        return {
            "memory": np.zeros((*series, PREVIOUS + 1)),
            # Each slot's mean on working days, then on days off; and the training samples behind each.
            "profile": np.full((*series, 2 * self._slots), np.nan, np.float32),
            "counts": np.zeros((*series, 2 * self._slots), np.uint16),
            "yesterday": np.zeros((*series, self._slots + 1), np.float32),  # each slot's last d
            # The latest samples near an alert: when each was, and the `low` below which it is an
            # alert, and below which it is a medium or high one.
            "alerts": np.zeros((*series, self.options.max_lag, 3)),
        }

    def rewound(self, state: State) -> State:
        """Each series trains its profile again, but keeps its scale: other days would give another."""
        past, columns = super().rewound(state), [self._columns[name] for name in self.variables]
        past["memory"][..., WIDTH] = state["memory"][:, columns, WIDTH]
        return past

    def score(self, state: State, samples: Samples, thresholds: Floats) -> Scores:
        shape, clock, options = samples.values.shape, samples.clock, self.options
        score, expected, spread = (np.empty(shape, np.float32) for _ in range(3))
        level, trigger = np.zeros(shape, np.int8), np.zeros(shape, np.float32)  # seldom written
        slot = clock.slot // self._per_slot
        calendar = np.empty((shape[1], 4), np.uint16)
        calendar[:, SLOT] = slot
        calendar[:, ENDED] = np.where((clock.slot + 1) % self._per_slot, self._slots, slot)
        calendar[:, OWN] = slot + self._slots * clock.day_off
        calendar[:, OTHER] = slot + self._slots * ~clock.day_off
        _scan(
            (samples.values.ravel(), samples.marks.ravel(), calendar, thresholds),
            (state["memory"], state["profile"], state["counts"], state["yesterday"], state["alerts"]),
            (score.ravel(), level.ravel(), trigger.ravel(), expected.ravel(), spread.ravel()),
            (self.training // self.step, float(options.k)),
            (min(DAY / self.training, 1.0) / self._per_slot, float(options.max_dif)),
        )
        return Scores(score, level, trigger[..., None], expected, spread)


# Samples and results are flat, and indexed without a sign: that is much faster than three axes.
Given = tuple[Floats, Ints, Ints, Floats]
Arrays = tuple[Floats, Floats, Ints, Floats, Floats]
Results = tuple[Floats, Ints, Floats, Floats, Floats]
Rules = tuple[float, float, float, float]  # low, medium, the paper's T/S, and max_dif


@kernel
def _scan(
    given: Given, state: Arrays, out: Results, training: tuple[int, float], rules: tuple[float, float]
) -> None:
    _, marks, calendar, thresholds = given
    length, (entities, variables, _) = len(calendar), thresholds.shape
    for e in range(entities):
        for v in range(variables):
            arrays = state[0][e, v], state[1][e, v], state[2][e, v], state[3][e, v], state[4][e, v]
            memory, profile, counts, yesterday, alerts = arrays
            first, t = e * length * variables + v, 0
            while t < length:
                if marks[first + t * variables] & RESET:
                    memory[:], profile[:], counts[:], yesterday[:], alerts[:] = 0, np.nan, 0, 0, 0
                if not memory[TRAINED]:
                    t = _train(given, arrays, out, first, t, *training)
                else:
                    t = _score(
                        given, arrays, out, first, t, (thresholds[e, v, 0], thresholds[e, v, 1], *rules)
                    )


@kernel
def _train(given: Given, arrays: Arrays, out: Results, first: int, start: int, steps: int, k: float) -> int:
    """Learn one series until it is trained or reset, and say at which time that was."""
    values, marks, calendar, thresholds = given
    memory, profile, counts, _, _ = arrays
    scores, _, _, expecteds, spreads = out
    age, seen, zeros, mean, squares = memory[AGE], memory[SEEN], memory[ZEROS], memory[MEAN], memory[SQUARES]
    end = len(calendar)
    for t in range(start, end):
        at = np.uint64(first + t * thresholds.shape[1])
        if marks[at] & RESET and t > start:
            end = t
            break
        scores[at] = expecteds[at] = spreads[at] = np.nan
        value, own = np.float64(values[at]), calendar[np.uint64(t), OWN]
        if abs(value) <= LARGEST and not marks[at] & EXCLUDE:
            seen, zeros, change = seen + 1, zeros + (value == 0), value - mean
            mean += change * (1 / seen)
            squares += change * (value - mean)
            count = counts[own] = min(counts[own] + 1, 65_535)
            profile[own] = profile[own] + (value - profile[own]) / count if count > 1 else value
        age += seen > 0
        if age >= steps and seen >= max(steps / 4, 2):  # mostly gaps are not enough
            deviation = np.sqrt(squares / seen)
            # A constant series has no deviation, so it takes 1% of its value, or one unit.
            width = 2 * k * deviation if deviation > 1e-7 * abs(mean) else (0.01 * abs(mean) or 1.0)
            memory[WIDTH], memory[TRAINED], end = memory[WIDTH] or width, True, t + 1
            break
    memory[AGE], memory[SEEN], memory[ZEROS], memory[MEAN], memory[SQUARES] = age, seen, zeros, mean, squares
    return end


@kernel
def _score(given: Given, arrays: Arrays, out: Results, first: int, start: int, rules: Rules) -> int:
    """Score one series until it is reset, and say at which time that was."""
    low, medium, weight, max_dif = rules
    values, marks, calendar, thresholds = given
    memory, profile, counts, yesterday, alerts = arrays
    scores, levels, triggers, expecteds, spreads = out
    width, previous, phase, quiet = memory[WIDTH], memory[PREVIOUS], int(memory[PHASE]), int(memory[QUIET])
    age, max_lag = int(memory[AGE]) - start, len(alerts)
    scale, near, spread = 1 / width, NEAR * low, min(low * width, LARGEST)
    t, end, stride = start, len(calendar), thresholds.shape[1]
    while True:
        # Most samples are normal, and a loop of their own keeps them in the processor's registers.
        while t < end and phase == USUAL:
            at, now = np.uint64(first + t * stride), np.uint64(t)
            own = calendar[now, OWN]
            usual = profile[own]
            change = values[at] - usual
            distance = abs(change) * scale
            if marks[at] or not (counts[own] and distance <= near):
                break
            scores[at], expecteds[at], spreads[at] = distance, usual, spread
            profile[own], previous = usual + weight * change, distance
            yesterday[calendar[now, ENDED]] = distance
            t += 1
        at, now = np.uint64(first + t * stride), np.uint64(t)
        if t == end or marks[at] & RESET:
            break
        value, own, slot = np.float64(values[at]), calendar[now, OWN], calendar[now, SLOT]
        present, learn = abs(value) <= LARGEST, not marks[at] & EXCLUDE
        mean = expected = np.float64(profile[own])
        if counts[own] == 0:
            # Training never saw this slot: judge by the other kind of day too, whichever is nearer.
            other = np.float64(profile[calendar[now, OTHER]])
            other = memory[MEAN] if np.isnan(other) else other
            if not abs(value - mean) <= abs(value - other):
                expected = other
            if np.isnan(mean) and present and learn:
                mean = profile[own] = value

        d = np.nan
        if present:
            d = min(abs(value - expected) * scale, MAX_SCORE)
            if d > near or phase != USUAL:
                alert = min(d, max(abs(d - previous), abs(d - yesterday[slot])))
                strong, trigger = min(alert, d * low / medium), 0.0
                if alert > near:
                    for past in range(max_lag):
                        lag = age + t - alerts[past, 0]
                        if lag == 1:
                            trigger = max(trigger, min(alert, alerts[past, 1]))
                        elif lag <= max_lag:
                            trigger = max(trigger, min(alert, alerts[past, 2]), min(strong, alerts[past, 1]))
                    place = (age + t) % max_lag
                    alerts[place, 0], alerts[place, 1], alerts[place, 2] = age + t, alert, strong
                if trigger > low or (phase == BORDER and d > medium):
                    phase, quiet = ANOMALOUS, 0
                elif phase != USUAL and d < max_dif * low:
                    # A dead cell's zero at night is near its profile, but is no recovery.
                    quiet += value != 0 or 2 * memory[ZEROS] > memory[SEEN]
                    phase = USUAL if quiet >= max_lag else BORDER
                if phase == ANOMALOUS:
                    levels[at] = ALARM
                elif phase == BORDER or alert > low or trigger > near:
                    levels[at] = CANDIDATE
                triggers[at] = trigger
            if phase == USUAL and learn:
                # Bounded, or one absurd sample would spoil its slot for months.
                profile[own] = mean + weight * min(max(value - mean, -width), width)
            previous = d
            yesterday[calendar[now, ENDED]] = d
        scores[at], expecteds[at], spreads[at] = d, expected, spread
        t += 1
    memory[AGE], memory[PREVIOUS], memory[PHASE], memory[QUIET] = age + t, previous, phase, quiet
    return t

"""IMS and MMS: how far a vector lies from nominal ones, and whether that is cause for alarm."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from kpiloop.detectors.contract import EXCLUDE, RESET, Detector, Samples, Scores, State
from kpiloop.detectors.telemetry import boxes, deviations, mms
from kpiloop.detectors.telemetry.archive import Archive, sampled
from kpiloop.detectors.telemetry.vectors import LOOKBACK, scale_of, scaled, with_changes
from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Duration, Settings
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.time import DAY, WEEK

MAX_VARIABLES = 1000
MIN_VECTORS = 32  # vectors to train on
NEIGHBOURS = 0.01  # the default k, as a share of the training vectors
UNUSUAL = 0.8  # the height from which a vector waits before it is trained on
# In periods, which are days unless training is shorter than a week:
WAIT = 3  # how long it waits
RECALIBRATED = 7  # how often MMS is set again, which takes longer than IMS
ARCHIVED = 21  # how far back the archive reaches, at the least


class ImsMms(Detector):
    """A stream is first trained after `training`, and from then on once a period.

    `own` is one entity's part of the state, as views. Its `age` counts steps from its first sample.
    """

    class Options(Settings):
        training: Duration = Field(WEEK, gt=0, le=366 * DAY)
        retrain: bool = True
        weights: dict[str, Annotated[float, Field(ge=0, le=100)]] = Field(default_factory=dict)
        boxes: int = Field(64, ge=4, le=256)
        distance: Literal["neighbours", "nearest"] = "neighbours"
        k: int | None = Field(None, ge=1)
        cost: float = Field(1, ge=0.1, le=10)
        persistence: int = Field(1, ge=1, le=5)

        @model_validator(mode="after")
        def _one_distance(self) -> Self:
            if self.k and self.distance == "nearest":
                raise ValueError("k needs distance: neighbours")
            return self

    kind = "telemetry"
    signals = ("distance", "probability", *deviations.SIGNALS)
    thresholds = Thresholds(1.0, 1.5, 3.0)
    min_width = 0.5  # the least distance that can be unusual, however regular the nominal vectors are

    def __init__(self, step: int, variables: tuple[str, ...], options: Options) -> None:
        super().__init__(step, variables, options)
        if len(variables) > MAX_VARIABLES:
            raise InvalidInput(
                f"{len(variables):,} variables are over the limit of {MAX_VARIABLES:,} in one vector; "
                "list those that matter under `variables`"
            )
        if unknown := sorted(options.weights.keys() - set(variables)):
            raise InvalidInput(
                f"detector.weights: no variable is called {unknown[0]!r}; use {', '.join(variables)}"
            )
        weights = np.array([options.weights.get(name, 1) for name in variables], np.float32)
        if variables and not weights.any():
            raise InvalidInput("detector.weights: at least one variable needs a weight above 0")
        self.weights = np.tile(weights, 2)  # of the values, and of the changes
        steps = max(options.training // step, 2 * MIN_VECTORS)
        self.training, self.memory = steps * step, 4 * deviations.RECENT * step
        self.period = max(min(DAY // step, steps // 7), 8)
        self.archive = Archive(max(steps, ARCHIVED * self.period), WAIT * self.period)
        self.mms = mms.Mms(options.cost, options.persistence)

    def fresh(self, entities: int) -> State:
        own = {**self._untrained(), **self.archive.fresh(len(self.weights)), **self._transient()}
        return {name: np.repeat(array[None], entities, axis=0) for name, array in own.items()}

    def rewound(self, state: State) -> State:
        """The same model, with no archive: small, and never trained again."""
        kept = {
            name: array[:, :0] if name in ("archive", "usable_from") else array
            for name, array in state.items()
        }
        past = {name: array.copy() for name, array in kept.items()}
        for name, array in {**self._transient(), "due": np.inf, "frozen": True}.items():
            past[name][:] = array
        return past

    def trained(self, nominal: Sequence[Floats], anomalous: Sequence[Floats] = ()) -> State:
        """Only a RESET trains it again. Anomalous stretches move MMS's edge, and leave IMS as it is."""
        state = self.fresh(1)
        own = {name: array[0, ...] for name, array in state.items()}
        vectors = np.concatenate([own["archive"][:0], *map(self._vectors, nominal)])
        stride = max(-(-len(vectors) // len(own["usable_from"])), 1)
        vectors = vectors[sampled(np.arange(len(vectors)), stride)]
        if len(vectors) < MIN_VECTORS:
            raise InvalidInput(
                f"the nominal data holds {len(vectors)} samples; training needs at least {MIN_VECTORS}"
            )
        own["archive"][: len(vectors)], own["usable_from"][: len(vectors)] = vectors, 0
        held_out = self._calibrate(own, self._fit(own, vectors), self.period // stride)
        if anomalous:
            examples = [scaled(self._vectors(one), own["scale"], self.weights) for one in anomalous]
            distances = [self.measure(own, example)[0] for example in examples]
            own["nominal"][:] = self.mms.adjusted(own["nominal"], held_out, distances)
        own["due"][...], own["frozen"][...] = np.inf, True
        return state

    def score(self, state: State, samples: Samples, thresholds: Floats) -> Scores:
        entities, length, _ = shape = samples.values.shape
        scores = Scores(
            np.full((entities, length, 1), np.nan, np.float32),
            np.zeros((entities, length, 1), np.int8),
            np.zeros((entities, length, 1, len(self.signals)), np.float32),
            *(np.full(shape, np.nan, np.float32) for _ in range(3)),
        )
        for entity in range(entities):
            own = {name: array[entity, ...] for name, array in state.items()}
            out = Scores(**{name: x[entity] for name, x in vars(scores).items() if x is not None})
            part = Samples(samples.values[entity], samples.marks[entity], samples.clock)
            self._advance(own, part, float(thresholds[entity, 0, 0]), out)
        return scores

    def learn(self, vectors: Floats) -> State:
        """A model of these scaled vectors, in arrays whose shapes do not depend on their number."""
        return boxes.enclose(vectors, self.options.boxes)

    def measure(self, model: State, vectors: Floats) -> tuple[Floats, Floats]:
        """Each scaled vector's distance, and its nearest nominal point."""
        k = self.options.k or max(NEIGHBOURS * model["counts"].sum(), 1)
        return boxes.locate(model, vectors, 1 if self.options.distance == "nearest" else k)

    def _untrained(self) -> State:
        return {
            "age": np.array(0),
            "due": np.array(self.training / self.step),  # the age of the next training, or infinity
            "fits": np.array(0),  # since MMS was set; none until it is trained
            "frozen": np.array(not self.options.retrain),
            "scale": np.zeros((3, len(self.weights)), np.float32),
            "nominal": np.zeros(len(mms.RANKS) + 1),
            **self.learn(np.zeros((1, len(self.weights)), np.float32)),
            **deviations.fresh(len(self.variables)),
        }

    def _transient(self) -> State:
        return {
            "before": np.full((LOOKBACK, len(self.variables)), np.nan, np.float32),
            "odds": np.zeros(1),
            "new_normal": np.full(2, np.nan),  # the count and the sum of distances since a RESET
        }

    def _vectors(self, values: Floats) -> Floats:
        vectors = with_changes(self._transient()["before"], values.astype(np.float32))
        return vectors[np.isfinite(values).any(axis=1)]

    def _advance(self, own: State, samples: Samples, line: float, out: Scores) -> None:
        """Over one entity's samples, in stretches that no training and no RESET interrupts."""
        values, marks = samples.values, samples.marks
        vectors = with_changes(own["before"], values)
        present = np.flatnonzero(np.isfinite(values).any(axis=1))
        marked = np.bitwise_or.reduce(marks, axis=1) if marks.any() else np.zeros(len(marks), np.uint8)
        resets = np.append(np.flatnonzero(marked & RESET), len(values))
        first = 0 if own["age"] or own["fits"] else int(present.min(initial=len(values)))
        while first < len(values):
            if own["age"] >= own["due"]:
                self._train(own)
            if marked[first] & RESET and own["fits"]:
                self._reset(own)
            last = int(min(first + own["due"] - own["age"], resets[np.searchsorted(resets, first, "right")]))
            rows = present[slice(*np.searchsorted(present, [first, last]))]
            ages, unusual = rows - first + own["age"], np.zeros(len(rows), bool)
            if own["fits"] and len(rows):
                unusual = self._fill(own, vectors[rows], samples.clock.tick[rows], line, out, rows)
            if np.isfinite(own["due"]):
                kept = sampled(ages, self.archive.stride) & (marked[rows] & EXCLUDE == 0)
                self.archive.add(own, ages[kept], vectors[rows[kept]], unusual[kept])
            own["age"] += last - first
            first = last

    def _reset(self, own: State) -> None:
        """Collect the new normal for a period, and then train on it beside the old."""
        self.archive.release(own)
        own["new_normal"][:] = own["odds"][:] = 0
        own["due"][...], own["fits"][...] = own["age"] + self.period, RECALIBRATED

    def _train(self, own: State) -> None:
        vectors = self.archive.training_vectors(own)
        if len(vectors) >= MIN_VECTORS:
            units = self._fit(own, vectors)
            if own["fits"] == 1 or own["fits"] > RECALIBRATED:
                self._calibrate(own, units, self.period // self.archive.stride)
        own["due"][...] = np.inf if own["frozen"] and own["fits"] else own["age"] + self.period
        own["new_normal"][:] = np.nan

    def _fit(self, own: State, vectors: Floats) -> Floats:
        """Set the scale and the model, and give the vectors on that scale."""
        own["scale"][:] = scale_of(vectors)
        units = scaled(vectors, own["scale"], self.weights)
        for name, array in self.learn(units).items():
            own[name][...] = array
        own["fits"] += 1
        return units

    def _calibrate(self, own: State, units: Floats, period: int) -> Floats:
        """Set MMS, and give the held-out distances that it is set by.

        Alternate periods, of `period` vectors each, are measured against the others. Shorter
        stretches would lie too near their neighbours, and make new vectors look odd.
        """
        odd = np.arange(len(units)) // max(min(period, len(units) // 7), 1) % 2 == 1
        held_out = np.empty(len(units))
        for half in odd, ~odd:
            held_out[half] = self.measure(self.learn(units[~half]), units[half])[0]
        own["nominal"][:], own["fits"][...] = mms.distribution(held_out, self.min_width), 1
        return held_out

    def _fill(self, own: State, vectors: Floats, ticks: Ints, line: float, out: Scores, rows: Ints) -> Flags:
        """Fill in these rows of one entity's scores, and say which vectors must wait."""
        units = scaled(vectors, own["scale"], self.weights)
        distances, nearest = self.measure(own, units)
        distances = distances.astype(np.float64)
        if new_normal := not np.isnan(own["new_normal"][0]):
            distances = _from_new_normal(own, distances)
        heights = mms.heights(own["nominal"], distances)
        score, odds = self.mms.score(own["nominal"], distances, own["odds"], line)
        centre, unit, _ = own["scale"]
        deviation = deviations.compare(
            vectors, units, nearest, centre, unit / np.where(self.weights, self.weights, 1)
        )
        deviations.add_history_signals(own, deviation, heights, ticks, self.period)

        assert out.shares is not None
        out.score[rows, 0], out.level[rows, 0] = score, mms.levels(score, odds, line)
        out.signals[rows, 0] = np.column_stack([heights, odds / (1 + odds), deviation.signals])
        out.expected[rows], out.shares[rows] = deviation.expected, deviation.shares
        out.spread[rows] = unit[: len(self.variables)] / 2
        return (heights > UNUSUAL) & (not new_normal)


def _from_new_normal(own: State, distances: Floats) -> Floats:
    """Until a new normal is learnt, only what lies twice as far as its mean distance counts."""
    counts = own["new_normal"][0] + 1 + np.arange(len(distances))
    totals = own["new_normal"][1] + np.cumsum(np.maximum(distances - own["nominal"][mms.MEDIAN], 0))
    own["new_normal"][:] = counts[-1], totals[-1]
    return np.asarray(distances - 2 * totals / counts)

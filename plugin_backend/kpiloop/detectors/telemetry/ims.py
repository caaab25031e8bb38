"""IMS and MMS: how far a vector lies from nominal ones, and whether that is cause for alarm."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from kpiloop.detectors.contract import Scores, State
from kpiloop.detectors.telemetry import boxes, deviations, mms
from kpiloop.detectors.telemetry.training import TelemetryDetector, cheapest_line, present
from kpiloop.detectors.telemetry.vectors import LOOKBACK, scaled, scaling_of, with_changes
from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.calendar import Clock

NEIGHBOURS = 0.01  # the default k, as a share of the training vectors
UNUSUAL = 0.8  # the normalised distance from which a vector waits before it is trained on
RECALIBRATED = 7  # fits: how often MMS is set again, which takes longer than IMS


class ImsMms(TelemetryDetector):
    class Options(TelemetryDetector.Options):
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

    signals = ("distance", "probability", *deviations.SIGNALS)
    periods = 7
    min_width = 0.5  # the least distance that can be unusual, however regular the nominal vectors are

    def __init__(self, step: int, variables: tuple[str, ...], options: Options) -> None:
        super().__init__(step, variables, options)
        self.weights = np.tile(self.weights, 2)  # of the values, and of the changes
        self.memory = 4 * deviations.RECENT * step
        self.mms = mms.Mms(options.cost, options.persistence)

    @property
    def columns(self) -> int:
        return len(self.weights)

    def learn(self, vectors: Floats) -> State:
        """A model of these scaled vectors, in arrays whose shapes do not depend on their number."""
        return boxes.enclose(vectors, self.options.boxes)

    def measure(self, model: State, vectors: Floats) -> tuple[Floats, Floats]:
        """Each scaled vector's distance, and its nearest nominal point."""
        k = self.options.k or max(NEIGHBOURS * model["counts"].sum(), 1)
        return boxes.locate(model, vectors, 1 if self.options.distance == "nearest" else k)

    def blank_model(self) -> State:
        return {
            "calibration": np.array(0),  # the fit at which MMS is set again
            "scaling": np.zeros((3, self.columns), np.float32),
            "nominal": np.zeros(len(mms.RANKS) + 1),
            **self.learn(np.zeros((1, self.columns), np.float32)),
            **deviations.fresh(len(self.variables)),
        }

    def blank_recent(self) -> State:
        return {
            "before": np.full((LOOKBACK, len(self.variables)), np.nan, np.float32),
            "odds": np.zeros(1),
            "new_normal": np.full(2, np.nan),  # the count and the sum of distances since a RESET
        }

    def advance(
        self, own: State, values: Floats, clock: Clock | None, excluded: Flags, line: float, out: Scores
    ) -> tuple[Floats, Flags]:
        vectors, rows = with_changes(own["before"], values), present(values)
        unusual = np.zeros(len(values), bool)
        if own["fits"] and len(rows) and clock:
            unusual[rows] = self._fill(own, vectors[rows], clock.tick[rows], line, out, rows)
        return vectors, unusual

    def fit(self, own: State, vectors: Floats, stride: int) -> None:
        own["scaling"][:], own["new_normal"][:] = scaling_of(vectors), np.nan
        points = scaled(vectors, own["scaling"], self.weights)
        for name, array in self.learn(points).items():
            own[name][...] = array
        if own["fits"] >= own["calibration"]:
            own["nominal"][:] = mms.distribution(self._held_out(points, stride), self.min_width)
            own["calibration"][...] = own["fits"] + RECALIBRATED

    def adjust(self, own: State, nominal: Sequence[Floats], anomalous: Sequence[Floats]) -> None:
        def standardised(vectors: Floats) -> Floats:
            return scaled(vectors, own["scaling"], self.weights)

        def alarmed(distances: Floats, line: float) -> Flags:
            return self.mms.score(own["nominal"], distances, np.zeros(1), line)[0] > line

        vectors = self.archive.training_vectors(own)
        held_out = self._held_out(standardised(vectors), max(sum(map(len, nominal)) // len(vectors), 1))
        examples = [self.measure(own, standardised(self.run(own, one)[0]))[0] for one in anomalous]
        own["nominal"][-1] *= cheapest_line(alarmed, held_out, examples, self.mms.cost)

    def accept(self, own: State) -> None:
        own["new_normal"][:] = own["odds"][:] = own["calibration"][...] = 0

    def _held_out(self, points: Floats, stride: int) -> Floats:
        """The distances of alternate periods from the others.

        Shorter stretches would lie too near their neighbours, and make new vectors look odd.
        """
        odd = np.arange(len(points)) // max(min(self.period // stride, len(points) // 7), 1) % 2 == 1
        distances = np.empty(len(points))
        for half in odd, ~odd:
            distances[half] = self.measure(self.learn(points[~half]), points[half])[0]
        return distances

    def _fill(self, own: State, vectors: Floats, ticks: Ints, line: float, out: Scores, rows: Ints) -> Flags:
        """Fill in these rows of one entity's scores, and say which vectors must wait."""
        points = scaled(vectors, own["scaling"], self.weights)
        distances, nearest = self.measure(own, points)
        distances = distances.astype(np.float64)
        if new_normal := not np.isnan(own["new_normal"][0]):
            distances = _from_new_normal(own, distances)
        normalised = mms.normalised(own["nominal"], distances)
        score, odds = self.mms.score(own["nominal"], distances, own["odds"], line)
        centre, scale, _ = own["scaling"]
        deviation = deviations.compare(
            vectors, points, nearest, centre, scale / np.where(self.weights, self.weights, 1)
        )
        deviations.add_history_signals(own, deviation, normalised, ticks, self.period)

        assert out.shares is not None
        out.score[rows, 0], out.level[rows, 0] = score, mms.levels(score, odds, line)
        out.signals[rows, 0] = np.column_stack([normalised, odds / (1 + odds), deviation.signals])
        out.expected[rows], out.shares[rows] = deviation.expected, deviation.shares
        out.spread[rows] = scale[: len(self.variables)] / 2
        return (normalised > UNUSUAL) & (not new_normal)


def _from_new_normal(own: State, distances: Floats) -> Floats:
    """Until a new normal is learnt, only what lies twice as far as its mean distance counts."""
    counts = own["new_normal"][0] + 1 + np.arange(len(distances))
    totals = own["new_normal"][1] + np.cumsum(np.maximum(distances - own["nominal"][mms.MEDIAN], 0))
    own["new_normal"][:] = counts[-1], totals[-1]
    return np.asarray(distances - 2 * totals / counts)

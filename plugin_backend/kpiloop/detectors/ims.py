"""The Inductive Monitoring System (Iverson, 2004): how far a vector lies from boxes of nominal ones."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from kpiloop.detectors.contract import EXCLUDE, Detector, Samples, Scores, State
from kpiloop.domain.arrays import Floats, kernel
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Duration, Settings
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.time import WEEK

BOXES, KEPT = 128, 4096


@kernel
def _gaps(vectors: Floats, lower: Floats, upper: Floats) -> Floats:
    gaps = np.zeros_like(vectors)
    squares = np.empty(lower.shape[1], np.float32)
    for at in range(len(vectors)):
        squares[:] = 0
        for variable in range(len(lower)):
            value = vectors[at, variable]
            if value == value:
                for box in range(len(squares)):
                    gap = value - min(max(value, lower[variable, box]), upper[variable, box])
                    squares[box] += gap * gap
        box = int(squares.argmin())
        for variable in range(len(lower)):
            value = vectors[at, variable]
            if value == value:
                gaps[at, variable] = value - min(max(value, lower[variable, box]), upper[variable, box])
    return gaps


@kernel
def _forward(ratios: Floats, odds: Floats) -> Floats:
    filtered = np.full_like(ratios, np.nan)
    for at in range(len(ratios)):
        if ratios[at] == ratios[at]:
            odds[0] = (0.9 * odds[0] + 0.01) / (0.1 * odds[0] + 0.99) * ratios[at]
            filtered[at] = odds[0]
    return filtered


def _boxes(vectors: Floats) -> tuple[Floats, Floats]:
    parts = [vectors]
    widths = [np.ptp(vectors, axis=0)]
    while len(parts) < BOXES and max(sizes := [width.max() for width in widths]) > 0:
        widest = int(np.argmax(sizes))
        part, width = parts.pop(widest), widths.pop(widest)
        column = part[:, width.argmax()]
        below = column < column.max() - width.max() / 2
        below[column.argmin()] = True
        parts += [part[below], part[~below]]
        widths += [np.ptp(half, axis=0) for half in parts[-2:]]
    parts += parts[:1] * (BOXES - len(parts))
    return np.array([p.min(0) for p in parts]).T.copy(), np.array([p.max(0) for p in parts]).T.copy()


class ImsMms(Detector):
    class Options(Settings):
        training: Duration = Field(WEEK, gt=0)

    kind = "telemetry"
    signals = ("distance", "probability", "breadth")
    thresholds = Thresholds(1.0, 2.0, 4.0)

    def __init__(self, step: int, variables: tuple[str, ...], options: Options) -> None:
        super().__init__(step, variables, options)
        self.training, self.memory = options.training, 60 * step
        self.steps = max(options.training // step, 16)
        self.stride = -(-self.steps // KEPT)

    def fresh(self, entities: int, kept: int = KEPT) -> State:
        width = len(self.variables)
        return {
            "seen": np.zeros(entities, np.int64),
            "kept": np.full((entities, min(kept, self.steps), width), np.nan, np.float32),
            "centre": np.zeros((entities, width), np.float32),
            "scale": np.ones((entities, width), np.float32),
            "lower": np.zeros((entities, width, BOXES), np.float32),
            "upper": np.zeros((entities, width, BOXES), np.float32),
            "line": np.zeros(entities),
            "odds": np.zeros((entities, 1)),
        }

    def rewound(self, state: State) -> State:
        return {name: array * 0 if name == "odds" else array.copy() for name, array in state.items()}

    def trained(self, nominal: Sequence[Floats]) -> State:
        state = self.fresh(1, 0)
        self._fit(state, 0, np.concatenate([np.empty((0, len(self.variables))), *nominal]))
        if not state["line"][0]:
            raise InvalidInput("the nominal data holds too few samples to train on")
        state["seen"][0] = self.steps
        return state

    def _fit(self, state: State, entity: int, vectors: Floats) -> None:
        vectors = np.ma.masked_invalid(vectors[~np.isnan(vectors).all(axis=1)])
        if len(vectors) < 8:
            return
        centre, scale = vectors.mean(0).filled(0), vectors.std(0).filled(0)
        scale = np.where(scale > 0, scale, 1)
        scaled = ((vectors - centre) / scale).filled(0).astype(np.float32)
        half = len(scaled) // 2
        unseen = np.linalg.norm(_gaps(scaled[half:], *_boxes(scaled[:half])), axis=1)
        state["centre"][entity], state["scale"][entity] = centre, scale
        state["lower"][entity], state["upper"][entity] = _boxes(scaled)
        state["line"][entity] = max(2 * np.quantile(unseen, 0.95), 1)

    def score(self, state: State, samples: Samples, thresholds: Floats) -> Scores:
        values = samples.values
        distance, odds = np.full((2, *values.shape[:2]), np.nan)
        gaps = np.full_like(values, np.nan)
        for entity, vectors in enumerate(values):
            present = np.flatnonzero(~np.isnan(vectors).all(axis=1))
            seen = state["seen"][entity] + np.arange(len(present))
            state["seen"][entity] += len(present)
            keep = (seen < self.steps) & (seen % self.stride == 0)
            clean = np.where(samples.marks[entity] & EXCLUDE, np.nan, vectors)
            state["kept"][entity, seen[keep] // self.stride] = clean[present[keep]]
            if self.steps - 1 in seen:
                self._fit(state, entity, state["kept"][entity])
            if state["line"][entity]:
                rows = present[seen >= self.steps]
                scaled = (vectors[rows] - state["centre"][entity]) / state["scale"][entity]
                gaps[entity, rows] = _gaps(scaled, state["lower"][entity], state["upper"][entity])
                distance[entity] = np.linalg.norm(gaps[entity], axis=1) / state["line"][entity]
                odds[entity] = _forward(np.clip(distance[entity], 0.1, 3) ** 3, state["odds"][entity])
        score = np.cbrt(odds).astype(np.float32)[..., None]
        low = thresholds[:, None, :, 0]
        squares = gaps**2 + 1e-12
        shares = squares / squares.sum(axis=2, keepdims=True)
        signals = np.stack([distance, odds / (1 + odds), 1 / (shares**2).sum(axis=2)], axis=2)
        scale = state["scale"][:, None]
        return Scores(
            score,
            (score > low).astype(np.int8) + (score > low / 4),
            signals[:, :, None].astype(np.float32),
            values - gaps * scale,
            (gaps * 0 + scale * state["line"][:, None, None]).astype(np.float32),
            shares,
        )

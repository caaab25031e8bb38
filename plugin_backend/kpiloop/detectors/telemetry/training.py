"""What the telemetry detectors share: when a stream is trained, and on what."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from kpiloop.detectors.contract import EXCLUDE, RESET, Detector, Samples, Scores, State
from kpiloop.detectors.telemetry.archive import Archive, sampled
from kpiloop.domain.arrays import Flags, Floats, Ints, runs_of
from kpiloop.domain.calendar import Clock
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Duration, Settings
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.time import DAY, WEEK

MAX_VARIABLES = 1000
MIN_VECTORS = 32  # to train on
MIN_PERIOD = 8  # steps
MAX_REREAD = 50_000  # steps of the archive that are read again after a verdict, or the cycle would stall
# In periods, which are days unless training is short:
WAIT = 3  # how long an unusual vector waits before it is trained on
ARCHIVED = 21  # how far back the archive reaches, at the least
ADJUSTMENTS = np.geomspace(1 / 4, 4, 33)  # the factors by which anomalous runs may move the limit


class TelemetryDetector(Detector):
    """A stream is first trained after `training`, and from then on once a period.

    `own` is one entity's part of the state, as views. Its `age` counts steps from its first sample.
    """

    class Options(Settings):
        training: Duration = Field(WEEK, gt=0, le=366 * DAY)
        retrain: bool = True
        weights: dict[str, Annotated[float, Field(ge=0, le=100)]] = Field(default_factory=dict)

    kind = "telemetry"
    thresholds = Thresholds(1.0, 1.5, 3.0)
    periods: ClassVar[int]  # the fewest that the first training spans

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
        self.weights = np.array([options.weights.get(name, 1) for name in variables], np.float32)
        if variables and not self.weights.any():
            raise InvalidInput("detector.weights: at least one variable needs a weight above 0")
        steps = max(options.training // step, 2 * MIN_VECTORS)
        self.training = steps * step
        self.period = max(min(DAY // step, steps // self.periods), MIN_PERIOD)
        self.archive = Archive(max(steps, ARCHIVED * self.period), WAIT * self.period)
        self.reach = max(self.archive.wait, min(ARCHIVED * self.period, MAX_REREAD)) * step

    def fresh(self, entities: int) -> State:
        own = {
            "age": np.array(0),
            "due": np.array(self.training / self.step),  # the age of the next training, or infinity
            "fits": np.array(0),  # none until it is trained
            "fixed": np.array(not self.options.retrain),
            **self.archive.fresh(self.columns),
            **self.blank_model(),
            **self.blank_recent(),
        }
        return {name: np.repeat(array[None], entities, axis=0) for name, array in own.items()}

    def rewound(self, state: State) -> State:
        """The same model, with no archive: small, and never trained again."""
        past = {
            name: (array[:, :0] if name in ("archive", "usable_from") else array).copy()
            for name, array in state.items()
        }
        _assign(past, {**self.blank_recent(), "due": np.array(np.inf), "fixed": np.array(True)})
        return past

    def trained(self, nominal: Sequence[Floats], anomalous: Sequence[Floats] = ()) -> State:
        """Only a RESET trains it again. Anomalous stretches move the limit, and leave the model as it is."""
        state = self._trained([(values, None) for values in nominal])
        if anomalous:
            self.adjust(_entity(state, 0), nominal, anomalous)
        return state

    def trained_on_period(self, values: Floats, clock: Clock) -> State:
        return self._trained([(values, clock)])

    def score(self, state: State, samples: Samples, thresholds: Floats) -> Scores:
        scores = self.blank_scores(*samples.values.shape[:2])
        for entity, (values, marks) in enumerate(zip(samples.values, samples.marks, strict=True)):
            own, line = _entity(state, entity), float(thresholds[entity, 0, 0])
            self._score_entity(own, Samples(values, marks, samples.clock), line, _part(scores, entity))
        return scores

    def blank_scores(self, *shape: int) -> Scores:
        expected, spread, shares = np.full((3, *shape, len(self.variables)), np.nan, np.float32)
        score, level = np.full((*shape, 1), np.nan, np.float32), np.zeros((*shape, 1), np.int8)
        return Scores(
            score,
            level,
            np.zeros((*shape, 1, len(self.signals)), np.float32),
            expected,
            spread,
            shares,
            np.zeros(level.shape, bool),
        )

    @property
    @abstractmethod
    def columns(self) -> int:
        """The length of a vector."""

    @abstractmethod
    def blank_model(self) -> State:
        """What an entity learns, and keeps when it is rewound."""

    @abstractmethod
    def blank_recent(self) -> State:
        """What it remembers of its latest samples."""

    @abstractmethod
    def advance(
        self, own: State, values: Floats, clock: Clock | None, excluded: Flags, line: float, out: Scores
    ) -> tuple[Floats, Flags]:
        """Fill in the scores, once trained. Gives each sample's vector, and whether it must wait."""

    @abstractmethod
    def fit(self, own: State, vectors: Floats, stride: int) -> None:
        """Train on these vectors, which lie about `stride` steps apart."""

    def fit_runs(self, own: State, runs: Sequence[Floats], stride: int) -> None:
        """The same, on the vectors of separate stretches."""
        self.fit(own, np.concatenate(runs), stride)

    @abstractmethod
    def adjust(self, own: State, nominal: Sequence[Floats], anomalous: Sequence[Floats]) -> None:
        """Move the limit by these stretches of values, after a fit to the nominal ones."""

    @abstractmethod
    def accept(self, own: State) -> None:
        """Take the present behaviour as normal, until it is trained on."""

    def run(self, own: State, values: Floats, clock: Clock | None = None) -> tuple[Floats, Scores]:
        """The vectors and scores of a stretch that stands alone."""
        out, values = self.blank_scores(len(values)), np.ascontiguousarray(values, np.float32)
        vectors, _ = self.advance(own, values, clock, np.zeros(len(values), bool), self.thresholds.low, out)
        _assign(own, self.blank_recent())
        return vectors[present(values)], out

    def _trained(self, nominal: Sequence[tuple[Floats, Clock | None]]) -> State:
        state = self.fresh(1)
        own = _entity(state, 0)
        runs = [self.run(own, *stretch)[0] for stretch in nominal]
        starts = list(accumulate(map(len, runs), initial=0))
        if starts[-1] < MIN_VECTORS:
            raise InvalidInput(
                f"the nominal data holds {starts[-1]} samples; training needs at least {MIN_VECTORS}"
            )
        stride = -(-starts[-1] // len(own["usable_from"]))
        runs = [run[sampled(at + np.arange(len(run)), stride)] for at, run in zip(starts, runs, strict=False)]
        vectors = np.concatenate(runs)
        own["archive"][: len(vectors)], own["usable_from"][: len(vectors)] = vectors, 0
        self.fit_runs(own, runs, stride)
        own["due"][...], own["fixed"][...], own["fits"][...] = np.inf, True, 1
        return state

    def _score_entity(self, own: State, samples: Samples, line: float, out: Scores) -> None:
        """In stretches that no training and no RESET interrupts."""
        values, marks, seen = samples.values, samples.marks, present(samples.values)
        marked = np.bitwise_or.reduce(marks, axis=1) if marks.any() else np.zeros(len(marks), np.uint8)
        resets = np.append(np.flatnonzero(marked & RESET), len(values))
        first = 0 if own["age"] or own["fits"] else int(seen.min(initial=len(values)))
        while first < len(values):
            if own["age"] >= own["due"]:
                self._train(own)
            if marked[first] & RESET and own["fits"]:
                # Collect the new normal for a period, and then train on it beside the old.
                self.archive.release(own)
                self.accept(own)
                own["due"][...] = own["age"] + self.period
            last = int(min(first + own["due"] - own["age"], resets[np.searchsorted(resets, first, "right")]))
            part = slice(first, last)
            excluded = marked[part] & EXCLUDE > 0
            vectors, unusual = self.advance(
                own, values[part], samples.clock[part], excluded, line, _part(out, part)
            )
            if np.isfinite(own["due"]):
                rows = seen[slice(*np.searchsorted(seen, [first, last]))] - first
                rows = rows[sampled(own["age"] + rows, self.archive.stride) & ~excluded[rows]]
                rows = rows[present(vectors[rows])]
                self.archive.add(own, own["age"] + rows, vectors[rows], unusual[rows])
            if not own["fits"]:
                own["due"] += excluded.sum()  # a confirmed fault is no part of the training time
            own["age"] += last - first
            first = last

    def _train(self, own: State) -> None:
        vectors = self.archive.training_vectors(own)
        if len(vectors) >= MIN_VECTORS:
            self.fit(own, vectors, self.archive.stride)
            own["fits"] += 1
        wait = self.period if own["fits"] else min(self.period, self.training // self.step // 7)
        own["due"][...] = np.inf if own["fixed"] and own["fits"] else own["age"] + wait


def cheapest_line(
    alarmed: Callable[[Floats, float], Flags], nominal: Floats, anomalous: Sequence[Floats], cost: float = 1
) -> float:
    """The alert line at which missed examples and false alarms cost least, and the nearest such to 1."""

    def loss(line: float) -> tuple[float, float]:
        missed = sum(not alarmed(example, line).any() for example in anomalous)
        false_alarms = len(runs_of(alarmed(nominal, line)[None])[0])
        return cost * missed + false_alarms, abs(np.log(line))

    return float(min(ADJUSTMENTS.tolist(), key=loss))


def present(values: Floats) -> Ints:
    """The rows that have any value."""
    return np.flatnonzero(np.isfinite(values).any(axis=1))


def _entity(state: State, entity: int) -> State:
    return {name: array[entity, ...] for name, array in state.items()}


def _assign(state: State, values: State) -> None:
    for name, array in values.items():
        state[name][...] = array


def _part(scores: Scores, index: int | slice) -> Scores:
    return replace(scores, **{name: x[index] for name, x in vars(scores).items() if x is not None})

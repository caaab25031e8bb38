"""The default telemetry detector: sudden changes, frozen sensors, offsets and broken relations."""

from collections.abc import Sequence

import numpy as np

from kpiloop.detectors.contract import Scores, State
from kpiloop.detectors.telemetry import changes, checks
from kpiloop.detectors.telemetry.fitting import Fit, running_means
from kpiloop.detectors.telemetry.training import TelemetryDetector, cheapest_line
from kpiloop.detectors.telemetry.tuning import Spans, Tuning
from kpiloop.domain.arrays import Flags, Floats
from kpiloop.domain.calendar import Clock
from kpiloop.domain.time import DAY, MINUTE

TUNING = Tuning()
SLOTS = 48  # of the daily profile,
DAILY = 3 * DAY  # which needs this much training
FEW = 6  # samples: the least patience, and the shortest block of a period


class Residuals(TelemetryDetector):
    signals = checks.CHECKS
    periods = 1

    def __init__(self, step: int, variables: tuple[str, ...], options: TelemetryDetector.Options) -> None:
        super().__init__(step, variables, options)
        self.tuning = tuning = Tuning(*map(float, TUNING))
        smoothing = max(tuning.smoothing * min(MINUTE / step, 1) // 1, 1)
        patience = max(tuning.patience * MINUTE / step, FEW)
        self.spans = Spans(*map(float, (smoothing, patience, self.period, self.archive.span)))
        self.slots = min(SLOTS, DAY // step) if self.training >= DAILY else 1
        self.memory = int(tuning.lately) * step

    @property
    def columns(self) -> int:
        return len(self.variables) + 2

    def blank_model(self) -> State:
        width, blocks = len(self.variables), min(SLOTS, self.period // FEW)
        return changes.blank_model(width, self.slots > 1) | checks.blank_model(width, self.slots, blocks)

    def blank_recent(self) -> State:
        return changes.blank_recent(len(self.variables)) | checks.blank_recent(len(self.variables))

    def advance(
        self, own: State, values: Floats, clock: Clock | None, excluded: Flags, line: float, out: Scores
    ) -> tuple[Floats, Flags]:
        """Once trained, every vector waits, or the baseline would follow a slow drift."""
        days = clock.day + (clock.slot + 0.5) * self.step / DAY if clock else np.full(len(values), np.nan)
        marks, constants = (excluded, ~excluded & np.isfinite(own["due"])), (self.tuning, self.spans)
        found = changes.follow(own, values, days, marks, *constants)
        vectors = checks.judge(own, found, days, marks, self.weights, line, constants, out)
        return vectors, np.full(len(values), bool(own["fits"]))

    def fit(self, own: State, vectors: Floats, stride: int, centres: Floats | None = None) -> None:
        fit = Fit(own, self.weights, stride, self.tuning, self.spans)
        fit.levels(vectors, centres)
        fit.changes(vectors[:, -2])

    def fit_runs(self, own: State, runs: Sequence[Floats], stride: int) -> None:
        """Runs differ in their trim and their weather, so relations are measured from each one's own mean."""
        centres = np.concatenate([running_means(run[:, :-2]) for run in runs]) if len(runs) > 1 else None
        self.fit(own, np.concatenate(runs), stride, centres)

    def adjust(self, own: State, nominal: Sequence[Floats], anomalous: Sequence[Floats]) -> None:
        usual, examples = (
            [self.run(own, one)[1].score[:, 0] for one in some] for some in (nominal, anomalous)
        )
        line = cheapest_line(np.greater, np.concatenate(usual), examples)
        own["limits"][[checks.OFFSET, checks.RELATION, checks.SUDDEN]] *= line

    def accept(self, own: State) -> None:
        checks.accept(own)

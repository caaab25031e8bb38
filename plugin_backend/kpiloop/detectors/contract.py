"""What the loop asks of a detector.

Cutting the samples anywhere in time, or between entities, must give the same scores. So a detector
trains as it goes, on the first samples of each series, and keeps all that it knows in its state.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.calendar import Clock
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Kind, Settings
from kpiloop.domain.thresholds import Thresholds

# Plain numeric arrays whose first axis is the entity, so that the loop can slice, grow and save them.
State = dict[str, NDArray[Any]]

# Marks on samples. EXCLUDE: score it, but never learn it as normal, however long it lasts.
# RESET: the present behaviour is the new normal from this sample on.
EXCLUDE, RESET = 1, 2


@dataclass(frozen=True)
class Samples:
    """Consecutive steps, continuing where the state stopped. Every array is C-contiguous."""

    values: Floats  # float32, entities x time x variables; NaN is missing
    marks: Ints  # uint8, the same shape
    clock: Clock
    volumes: Floats | None = None  # as in a Grid

    @staticmethod
    def of(grid: Grid, marks: Ints, clock: Clock) -> "Samples":
        grid = grid.mapped(np.ascontiguousarray)
        return Samples(grid.values, np.ascontiguousarray(marks), clock, grid.volumes)


@dataclass(frozen=True)
class Scores:
    """An entity has one series for each variable (kpi), or one in all (telemetry)."""

    score: Floats  # entities x time x series; NaN where the sample is missing or the detector still trains
    level: Ints  # int8, the same shape: NORMAL, CANDIDATE or ALARM. An anomaly is a run above NORMAL.
    signals: Floats  # entities x time x series x signals; needed only where there is a score
    expected: Floats  # entities x time x variables
    spread: Floats  # the same shape: half the width of the band in which values count as usual
    shares: Floats | None = None  # telemetry, the same shape: contributions that sum to one
    # Like `level`: true on the sample with which an anomaly ends without having recovered.
    level_changed: Flags | None = None


class Detector(ABC):
    class Options(Settings):
        """What the config may say beside the detector's name."""

    kind: ClassVar[Kind]
    signals: tuple[str, ...] = ()  # evidence for the classifier, comparable between series
    thresholds: Thresholds  # where learning starts
    training: int  # how much of a series it needs before its first score, in milliseconds
    memory: int  # how much history a rewound state needs to score much as the live one does
    reach = 0  # how much history after its first training still shapes its model, beyond `memory`

    def __init__(self, step: int, variables: tuple[str, ...], options: Any) -> None:
        self.step, self.variables, self.options = step, variables, options

    @abstractmethod
    def fresh(self, entities: int) -> State:
        """The state of entities that have shown nothing yet."""

    @abstractmethod
    def score(self, state: State, samples: Samples, thresholds: Floats) -> Scores:
        """Advance the state in place. Thresholds are float32, entities x series x (low, medium, high)."""

    def only(self, variables: tuple[str, ...]) -> Self:
        """A kpi detector for some of the variables, which scores each just as this one does."""
        narrowed = copy(self)
        narrowed.variables = variables
        return narrowed

    def rewound(self, state: State) -> State:
        """A new state from which to score the past again. It may keep what is slow to train.

        It is given the state of all the variables, even after `only`.
        """
        return self.fresh(len(next(iter(state.values()))))

    def trained(self, nominal: Sequence[Floats], anomalous: Sequence[Floats] = ()) -> State:
        """The state of one entity that has learnt these stretches, each time x variables.

        An anomalous one holds a fault somewhere. `rewound` must keep what is learnt here.
        """
        raise InvalidInput("this detector cannot be trained on a nominal period or on nominal runs")

    def trained_on_period(self, values: Floats, clock: Clock) -> State:
        """The same for one nominal stretch, whose times of day are known."""
        return self.trained([values])

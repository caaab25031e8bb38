"""The default telemetry detector's constants. Kernels are handed them, so that a benchmark can vary each."""

from typing import NamedTuple


class Tuning(NamedTuple):
    # Sudden changes
    lately: float = 100  # samples whose changes show how restless a variable is now
    routine: float = 1 / 3  # a scale is at least this share of the change at this time on the days before
    jump: float = 6  # times its scale: such a change is remembered, so that the way back is no new event
    tail: float = 0.4  # the greatest change grows with this power of the time that is watched
    calm: float = 1.1  # the limit is at least this many times the greatest change of a calm day
    # Values that hold still
    window: float = 15  # samples: how long is still, and how long a commanded step is followed
    command: float = 0.8  # the share of a commanded value's moves that come after holding still
    frozen: float = 3  # times its longest run of repeats,
    restless: float = 10  # if it has moved this many times as often as that run is long
    # Lasting residuals
    smoothing: float = 15  # samples, or minutes if those are fewer
    ridge: float = 0.2
    wander: float = 12  # a slow variable's scale doubles if training saw only so many independent values
    least: float = 0.25  # an offset's scale is at least this share of the usual change: sensors creep
    offset: float = 1.5  # the control limits, as multiples of a norm that training seldom reached
    relation: float = 0.9
    # Every check
    most: float = 30  # the greatest standardised residual of one variable
    noise: float = 4  # no control limit is nearer than this to the norm of plain noise
    # The alarm
    hold: float = 0.7  # the share of the alert line above which it stays on
    back: float = 0.5  # the share of a lasting residual below which the values are back
    patience: float = 30  # minutes after which one at the line ends as a change of level
    slack: float = 2  # how much is then accepted, as a multiple of each residual


class Spans(NamedTuple):
    """In samples."""

    smoothing: float
    patience: float
    period: float  # between trainings
    archive: float

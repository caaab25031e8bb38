"""Learning cannot make things silently worse: what is learnt is compared with the detector alone."""

from math import sqrt
from typing import NamedTuple

from kpiloop.domain.arrays import Flags
from kpiloop.domain.words import counted

WINDOW = 200  # the latest verdicts, of each KPI
ENOUGH, ENOUGH_CONFIRMED = 15, 5
CLEARLY = 1.645  # standard deviations: chance alone does this badly one time in twenty
LOSS = 0.1


class Comparison(NamedTuple):
    """For each verdict: whether it was on a real incident, and whether each side alerts it. The model's
    answer must come from a fit that left that verdict out."""

    real: Flags
    detector: Flags
    model: Flags

    @property
    def objection(self) -> str:
        real, old, new = self
        confirmed, lost = int(real.sum()), int((old & real).sum() - (new & real).sum())
        # Of fewer than ten confirmed incidents, any one is over a tenth: it takes two to tell.
        if lost >= max(confirmed * LOSS, 2):
            return f"it would miss {lost} more of {confirmed} confirmed incidents than the detector alone"
        # McNemar's test: only the verdicts on which the two differ tell them apart.
        fixed, broken = int(((old != real) & (new == real)).sum()), int(((old == real) & (new != real)).sum())
        return (
            "it is clearly worse than the detector alone"
            if broken - fixed > CLEARLY * sqrt(broken + fixed)
            else ""
        )

    @property
    def enough(self) -> bool:
        return len(self.real) >= ENOUGH and int(self.real.sum()) >= ENOUGH_CONFIRMED

    def __str__(self) -> str:
        real, old, new = self
        if not self.enough:
            return (
                f"It is in use, but not tested yet: a test needs {ENOUGH} verdicts, "
                f"{ENOUGH_CONFIRMED} of them on real incidents. There are {len(real)} and {real.sum()}."
            )
        false_alarms = counted(int((new & ~real).sum()), "false alarm")
        return (
            f"Tested on the last {counted(len(real), 'verdict')}, it alerts {(new & real).sum()} of "
            f"{real.sum()} confirmed incidents and raises {false_alarms}. "
            f"The detector alone alerts {(old & real).sum()} and raises {(old & ~real).sum()}."
        )

"""Learning cannot make things silently worse: a candidate version must stand comparison with the current."""

from collections.abc import Sequence
from math import sqrt
from typing import Literal, NamedTuple

import numpy as np

from kpiloop.domain.arrays import Flags
from kpiloop.domain.verdicts import Example
from kpiloop.domain.words import counted

Outcome = Literal["adopted", "unproven", "rejected"]

WINDOW = 200
ENOUGH, ENOUGH_CONFIRMED = 15, 5
CLEARLY = 1.645  # standard deviations: chance alone does this badly one time in twenty


class Comparison(NamedTuple):
    outcome: Outcome
    why: str  # for the panel


def recent(examples: Sequence[Example]) -> list[Example]:
    """The verdicts to compare on, held-back and added ones included. A dismissal with a reason is
    of a real change, so neither version is wrong about it."""
    return [example for example in examples if example.reason is None][-WINDOW:]


def guard(
    window: Sequence[Example], before: Sequence[bool] | Flags, after: Sequence[bool] | Flags
) -> Comparison:
    """`before` and `after` say whether the current and the candidate version alert each incident of the
    window. The candidate's word on a verdict must come from a fit that left that verdict out."""
    real = np.array([example.significant for example in window], bool)
    old, new = np.asarray(before, bool), np.asarray(after, bool)
    confirmed = int(real.sum())
    kept, keeps = int((old & real).sum()), int((new & real).sum())
    fixed, broken = int(((old != real) & (new == real)).sum()), int(((old == real) & (new != real)).sum())
    figures = (
        f"On the last {counted(len(real), 'verdict')} it alerts {keeps} of "
        f"{counted(confirmed, 'confirmed incident')} (was {kept}) and raises "
        f"{counted(int((new & ~real).sum()), 'false alarm')} (was {(old & ~real).sum()})."
    )

    # Of fewer than ten confirmed incidents, any one is over a tenth: it takes two to tell.
    if kept - keeps >= (confirmed / 10 if confirmed >= 10 else 2):
        return Comparison(
            "rejected", f"Not used: it would miss a tenth or more of the confirmed incidents. {figures}"
        )
    # McNemar's test: only the verdicts on which the two differ tell them apart.
    if broken - fixed > CLEARLY * sqrt(broken + fixed):
        return Comparison("rejected", f"Not used: it is clearly worse than the current version. {figures}")
    if len(real) < ENOUGH or confirmed < ENOUGH_CONFIRMED:
        return Comparison(
            "unproven",
            f"In use, but not tested yet: a test needs {ENOUGH} verdicts, {ENOUGH_CONFIRMED} of them "
            f"on real incidents. There are {len(real)} and {confirmed}.",
        )
    standing = "does better than" if fixed > broken else "does about as well as"
    return Comparison("adopted", f"It {standing} the version before. {figures}")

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


class Ruling(NamedTuple):
    outcome: Outcome
    why: str  # for the panel


def recent(examples: Sequence[Example]) -> list[Example]:
    """The verdicts to compare on, held-back and added ones included. A dismissal with a reason is
    of a real change, so neither version is wrong about it."""
    return [example for example in examples if example.reason is None][-WINDOW:]


def guard(window: Sequence[Example], before: Sequence[bool] | Flags, after: Sequence[bool] | Flags) -> Ruling:
    """`before` and `after` say whether the current and the candidate version alert each incident of the
    window. The candidate's word on a verdict must come from a fit that left that verdict out."""
    real = np.array([example.significant for example in window], bool)
    old, new = np.asarray(before, bool), np.asarray(after, bool)
    confirmed = int(real.sum())
    kept, keeps = int((old & real).sum()), int((new & real).sum())
    mended, spoilt = int(((old != real) & (new == real)).sum()), int(((old == real) & (new != real)).sum())
    figures = (
        f"On the last {counted(len(real), 'verdict')} it alerts {keeps} of "
        f"{counted(confirmed, 'confirmed incident')} (was {kept}) and raises "
        f"{counted(int((new & ~real).sum()), 'false alarm')} (was {(old & ~real).sum()})."
    )

    # Of fewer than ten confirmed incidents, any one is over a tenth: it takes two to tell.
    if kept - keeps >= (confirmed / 10 if confirmed >= 10 else 2):
        return Ruling("rejected", f"It would lose a tenth or more of the confirmed incidents. {figures}")
    # McNemar's test: only the verdicts on which the two differ tell them apart.
    if spoilt - mended > CLEARLY * sqrt(spoilt + mended):
        return Ruling("rejected", f"It is clearly worse than the current version. {figures}")
    if len(real) < ENOUGH or confirmed < ENOUGH_CONFIRMED:
        return Ruling(
            "unproven",
            f"Only a small step is taken: a comparison needs {ENOUGH} verdicts, {ENOUGH_CONFIRMED} of them "
            f"on real incidents, and has {len(real)} and {confirmed}.",
        )
    standing = "does better than" if mended > spoilt else "does about as well as"
    return Ruling("adopted", f"It {standing} the version before. {figures}")

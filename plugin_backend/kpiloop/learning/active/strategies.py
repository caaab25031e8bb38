"""The NASA paper's eight query strategies, the switching between them, and its baselines.

A margin is an instance's distance from the classifier's boundary, positive on the significant (OS) side.
"""

from typing import NamedTuple

import numpy as np

from kpiloop.domain.arrays import Floats, Ints


class Next(NamedTuple):
    """The strategies to try in turn, after each answer. The first that finds an instance is used."""

    significant: tuple[str, ...]
    dismissed: tuple[str, ...]


# A reconstruction of the paper's figure 3 from its text. After an answer that agrees with the classifier,
# cross the boundary and ask close to it. After one that does not, check the other instances that changed
# sides, for as long as they prove wrong; if too few did, see how deep the mistake goes.
# fmt: off
FLOW = {
    #  asked by      if significant        if dismissed
    "mlp":      Next(("lln",),             ("cm_nos", "lln")),
    "llp":      Next(("lln",),             ("cm_nos", "mlp")),
    "lln":      Next(("cm_os", "mln"),     ("llp",)),
    "mln":      Next(("cm_os", "llp"),     ("llp",)),
    "cm_os":    Next(("lln",),             ("cnm_os", "lln")),
    "cnm_os":   Next(("lln",),             ("cnm_os", "lln")),
    "cm_nos":   Next(("cnm_nos", "llp"),   ("llp",)),
    "cnm_nos":  Next(("cnm_nos", "llp"),   ("llp",)),
}
# fmt: on
START = "mlp"
CHECKS = ("cm_os", "cnm_os", "cm_nos", "cnm_nos")

WHY = {
    "mlp": "It looks very much like a real problem.",
    "mln": "It looks harmless. Your verdict checks that no kind of problem is being missed.",
    "llp": "It is probably a real problem, but the model is not sure.",
    "lln": "It is probably harmless, but the model is not sure.",
    "cm_os": "A recent verdict changed the model's view of it from harmless to real. Is that right?",
    "cnm_os": "A recent verdict made it look real. A similar one was a false alarm.",
    "cm_nos": "A recent verdict changed the model's view of it from real to harmless. Is that right?",
    "cnm_nos": "A recent verdict made it look harmless. A similar one was a real problem.",
    "uncertain": "The model is not sure about it, so your verdict helps most here.",
    "random": "It was picked at random from all detections.",
}


def following(strategy: str, significant: bool) -> tuple[str, ...]:
    """What the dynamic strategy tries next. It ends with any instance at all, for when one side is empty."""
    if strategy not in FLOW:
        return START, "lln"
    return *(FLOW[strategy].significant if significant else FLOW[strategy].dismissed), "llp", "lln"


def ranked(strategy: str, margins: Floats, flipped: Ints, draws: Floats) -> Ints:
    """The instances that a strategy would ask about, in its order.

    `flipped` lists those that the last contradiction moved across the boundary, nearest to it first.
    """
    if strategy == "random":
        return np.argsort(draws)
    nearest = np.lexsort((draws, np.abs(margins)))
    if strategy == "uncertain":
        return nearest
    significant = strategy in ("mlp", "llp", "cm_os", "cnm_os")
    order = flipped if strategy in CHECKS else nearest[::-1] if strategy in ("mlp", "mln") else nearest
    side: Ints = order[(margins[order] > 0) == significant]
    return side[:0] if strategy in ("cm_os", "cm_nos") and len(side) < 2 else side


def crossed(before: Floats, after: Floats) -> Ints:
    """The instances that changed sides, from the new boundary outward."""
    nearest = np.argsort(np.abs(after), kind="stable")
    return np.compress(((before > 0) != (after > 0))[nearest], nearest)

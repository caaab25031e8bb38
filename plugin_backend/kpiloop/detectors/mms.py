"""The Meta Monitoring System (Sahasrabhojane et al., 2020): from distances to a probability.

The paper only outlines it, so this is a reconstruction. The nominal distribution is that of the
distances of held-out nominal vectors, with a thin power-law tail past the *edge*. The anomalous one
has a heavy tail past the edge, and below it resembles the greatest of several nominal distances. The
ratio of the two drives a two-state forward filter: only distances past the edge raise an alarm,
distances that are high for nominal ones keep it up, and usual ones end it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kpiloop.domain.arrays import Floats, Ints, kernel
from kpiloop.domain.traces import ALARM, CANDIDATE, NORMAL

# A nominal distribution is kept as the distances at these ranks, and then the edge.
RANKS = np.array([*np.linspace(0, 0.95, 20), 0.99])
MEDIAN = 10
MARGIN = 1.2  # the edge lies this far past the last rank, counting from the median
ALIKE = 0.25  # distances within this share of the median are never past the edge
STEEPNESS = 12  # the difference between the exponents of the two tails
HOLD = 4  # below the edge, the ratio of the two densities is the nominal rank to this power
ENTER, LEAVE = 0.01, 0.1  # the chances that an anomaly starts, and that it ends, at a sample
DOUBT = 0.02  # odds above which a sample is worth remembering
FAINT = 0.5  # and so it is with a score above this share of the alert line


def distribution(nominal: Floats, narrowest: float) -> Floats:
    """However little nominal distances differ, the edge stays `narrowest` away from their median,
    and a share of that median too."""
    ranked = np.quantile(nominal, RANKS)
    width = max(ranked[-1] - ranked[MEDIAN], narrowest, ALIKE * abs(ranked[MEDIAN]))
    return np.append(ranked, MARGIN * width)


def heights(model: Floats, distances: Floats) -> Floats:
    """Distances on a scale where the nominal median is 0 and the edge is 1."""
    found: Floats = np.maximum(distances - model[MEDIAN], 0) / model[-1]
    return found


def levels(score: Floats, odds: Floats, line: float) -> Ints:
    return np.where(score > line, ALARM, np.where((score > FAINT * line) | (odds > DOUBT), CANDIDATE, NORMAL))


@dataclass(frozen=True)
class Mms:
    cost: float  # of a miss, in false alarms
    persistence: int  # the fewest samples that can raise an alarm out of calm

    def follow(self, model: Floats, distances: Floats, odds: Floats, line: float) -> tuple[Floats, Floats]:
        """Each sample's score, and its odds of being anomalous. `odds` holds the last, and is advanced.

        The alert line moves the edge, and the score is above it when the odds times the cost are
        above 1. A score is the height, discounted while the filter doubts and held up while it believes.
        """
        height = heights(model, distances)
        # Equal distances share the lowest of their ranks: lying in a box is never a reason for alarm.
        rank = np.append(0, RANKS)[np.searchsorted(model[:-1], distances)]
        most = (ENTER * self.cost) ** -(1 / (self.persistence - 0.5))
        ratios = np.minimum(rank**HOLD + np.minimum(height / line, 100) ** STEEPNESS, most)
        priors = np.empty_like(ratios)
        _forward(ratios, odds, priors)
        after = priors * ratios
        own, filtered = (
            height * (priors * self.cost) ** (1 / STEEPNESS),
            line * (after * self.cost) ** (1 / STEEPNESS),
        )
        return np.where(filtered > line, np.maximum(own, filtered), np.minimum(own, filtered)), after

    def adjusted(self, model: Floats, nominal: Floats, anomalous: Sequence[Floats]) -> Floats:
        """With the edge where missed examples and false alarms cost least, and moved no further than that."""

        def alarms(distances: Floats, line: float) -> int:
            alarmed = self.follow(model, distances, np.zeros(1), line)[0] > line
            return int((np.diff(alarmed.astype(int), prepend=0) > 0).sum())

        def loss(line: float) -> tuple[float, float]:
            missed = sum(not alarms(example, line) for example in anomalous)
            return self.cost * missed + alarms(nominal, line), abs(np.log(line))

        return np.append(model[:-1], model[-1] * min(np.geomspace(1 / 4, 4, 33).tolist(), key=loss))


@kernel
def _forward(ratios: Floats, odds: Floats, priors: Floats) -> None:
    for at in range(len(ratios)):
        priors[at] = (odds[0] * (1 - LEAVE) + ENTER) / (odds[0] * LEAVE + 1 - ENTER)
        odds[0] = priors[at] * ratios[at]

"""The Meta Monitoring System (Sahasrabhojane et al., 2020): from distances to a probability.

The paper only outlines it, so this is a reconstruction. The nominal distribution is that of the
distances of held-out nominal vectors, and falls away steeply past a control limit. The anomalous one is
given by its ratio to that: near 0 at usual distances, near 1 at those that are high for nominal
vectors, and soaring past the limit. The ratio drives a two-state forward filter. So a far distance
raises an alarm at once and a moderate one only if it lasts; high ones keep it up, and usual ones end it.
"""

from dataclasses import dataclass

import numpy as np

from kpiloop.domain.arrays import Floats, Ints, kernel
from kpiloop.domain.traces import ALARM, CANDIDATE, NORMAL

# A model is the nominal distances at these ranks, and then how far the limit lies from their median.
RANKS = np.array([*np.linspace(0, 0.95, 20), 0.99])
MEDIAN = 10
MARGIN = 1.2  # the limit lies this many times as far as the last rank
ALIKE = 0.25  # distances that differ from the median by less than this share of it are never past the limit
HOLD = 8  # an anomalous distance below the limit is like the greatest of about this many nominal ones
STEEPNESS = 12  # the power of the normalised distance that the ratio grows with, past the limit
ENTER, LEAVE = 0.01, 0.02  # the chances that an anomaly starts, and that it ends, at a sample
CANDIDATE_ODDS = 0.02  # a sample is a candidate with odds above this,
NEAR = 0.5  # or with a score above this share of the alert line


def distribution(nominal: Floats, min_width: float) -> Floats:
    """However little nominal distances differ, the limit stays `min_width` away from their median."""
    ranked = np.quantile(nominal, RANKS)
    width = max(ranked[-1] - ranked[MEDIAN], min_width, ALIKE * abs(ranked[MEDIAN]))
    return np.append(ranked, MARGIN * width)


def normalised(model: Floats, distances: Floats) -> Floats:
    """Distances on a scale where the nominal median is 0 and the limit is 1."""
    found: Floats = np.maximum(distances - model[MEDIAN], 0) / model[-1]
    return found


def levels(score: Floats, odds: Floats, line: float) -> Ints:
    return np.select(
        [score > line, (score > NEAR * line) | (odds > CANDIDATE_ODDS)], [ALARM, CANDIDATE], NORMAL
    )


@dataclass(frozen=True)
class Mms:
    cost: float  # of a miss, in false alarms
    persistence: int  # the fewest samples that can raise an alarm from normal

    def score(self, model: Floats, distances: Floats, odds: Floats, line: float) -> tuple[Floats, Floats]:
        """Each sample's score, and its odds of being anomalous. `odds` holds the last, and is advanced.

        The alert line multiplies the limit, and the score is above it when the odds times the cost are
        above 1. A score is the normalised distance, discounted while the odds are low and held up while
        they are high.
        """
        distance = normalised(model, distances)
        # Equal distances share the lowest of their ranks, so lying in a box never keeps an alarm up.
        rank = np.append(0, RANKS)[np.searchsorted(model[:-1], distances)]
        past = np.minimum(distance / line, 100)
        most = (ENTER * self.cost) ** -(1 / (self.persistence - 0.5))
        ratios = np.minimum(rank**HOLD + past**2 + past**STEEPNESS, most)
        before = np.empty_like(ratios)
        _forward(ratios, odds, before)
        after = before * ratios
        plain = distance * (before * self.cost) ** (1 / STEEPNESS)
        filtered = line * (after * self.cost) ** (1 / STEEPNESS)
        return np.where(filtered > line, np.maximum(plain, filtered), np.minimum(plain, filtered)), after


@kernel
def _forward(ratios: Floats, odds: Floats, before: Floats) -> None:
    for at in range(len(ratios)):
        before[at] = (odds[0] * (1 - LEAVE) + ENTER) / (odds[0] * LEAVE + 1 - ENTER)
        odds[0] = before[at] * ratios[at]

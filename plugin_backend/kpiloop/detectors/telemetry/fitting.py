"""From a sample of an entity's past to its profile, its variables' relations, and the control limits."""

import math
from typing import NamedTuple

import numpy as np

from kpiloop.detectors.contract import State
from kpiloop.detectors.telemetry.changes import habits_of
from kpiloop.detectors.telemetry.checks import FROZEN, OFFSET, RELATION, SUDDEN
from kpiloop.detectors.telemetry.tuning import Spans, Tuning
from kpiloop.detectors.telemetry.vectors import MAX_REACH, STEADY, TINY, scaling_of
from kpiloop.domain.arrays import Flags, Floats

FOLDS = 4
EXCEEDED = 3  # smoothings: for how long training may lie above a control limit
FROZEN_SCORE = 2
RENEWED = 1 - 1 / math.e  # the share of a mean of plain noise that is new after one smoothing
CALM = 1 / 3  # the share of periods that count as calm
LEAST_LIMIT = 1.3  # times the median norm, since scales are only estimates


class Scaled(NamedTuple):
    scale: Floats  # infinite for a variable that was hardly seen
    sizes: Floats  # divided by that and bounded, with 0 where they are missing
    moving: Flags  # a constant has no spread, so its scale is given


class Fit(NamedTuple):
    """Sets an entity's model from vectors that lie `stride` steps apart."""

    own: State
    weights: Floats
    stride: int
    tuning: Tuning
    spans: Spans

    def levels(self, vectors: Floats, centres: Floats | None = None) -> None:
        """Relations are measured from the median, unless each vector has a centre of its own."""
        own, habits = self.own, habits_of(self.own)
        smooth = np.where((habits["turn"] > 0) | (self.weights == 0), np.float32(np.nan), vectors[:, :-2])
        median = _median(smooth)
        finest = np.fmax(np.abs(median) * STEADY, TINY)

        offsets = self._scaled(smooth - _profile(own["profile"], smooth, median, vectors[:, -1]), finest)
        self._calibrate(OFFSET, offsets, self.tuning.offset)
        change = np.sqrt(habits["square"])
        own["scales"][OFFSET] = np.maximum(own["scales"][OFFSET], self.tuning.least * change)
        own["spread"][:] = 3 * np.hypot(np.where(offsets.moving, offsets.scale, 0), change)

        deviations = self._scaled(smooth - (median if centres is None else centres), finest)
        own["centre"][:], own["dispersion"][:] = median if centres is None else np.nan, deviations.scale
        own["relations"][:], left = _relations(deviations.sizes, self.tuning.ridge)
        wandering = self._wandering(deviations.sizes)
        own["doubt"][:] = deviations.moving * wandering / (wandering + 1)
        # A variable's wandering stays in its residual, as far as the others do not explain it.
        unexplained = np.minimum(_squares(left) / (_squares(deviations.sizes) + TINY), 1)
        self._calibrate(
            RELATION, self._scaled(left + 0 * smooth, 1), self.tuning.relation, unexplained * wandering
        )

    def changes(self, norms: Floats) -> None:
        """The limit lies between a typical period's greatest change, which faults raise where they are
        frequent, and what a typical block predicts for it, which they hardly touch."""
        own, tuning = self.own, self.tuning
        periods, usual = own["learnt"][0] / self.spans.period, float(np.median(norms))
        greatest = own["greatest"][: max(int(periods), 1), : int(periods * own["greatest"].shape[1]) + 1]
        calm, typical = np.quantile(greatest.max(axis=1), [CALM, 0.5])
        seen, block = (np.sqrt(max(one**2 - usual**2, 0)) for one in (typical, np.median(greatest)))
        limit = np.hypot(usual, np.sqrt(seen * block * greatest.shape[1] ** tuning.tail))
        self._set_limit(
            SUDDEN, usual, max(limit, tuning.calm * calm, self._noise(habits_of(own)["square"] > 0))
        )
        own["limits"][FROZEN] = 1 / FROZEN_SCORE

    def _scaled(self, residuals: Floats, finest: Floats | float) -> Scaled:
        centre, scale, reach = scaling_of(residuals)
        moving = reach == MAX_REACH
        scale = np.where(np.isnan(centre), np.inf, np.where(moving, scale, finest)).astype(np.float32)
        with np.errstate(over="ignore"):
            sizes = (residuals / scale).clip(-self.tuning.most, self.tuning.most)
        return Scaled(scale, np.where(np.isnan(sizes), np.float32(0), sizes), moving)

    def _calibrate(self, check: int, residuals: Scaled, margin: float, wandering: Floats | float = 0) -> None:
        scale, sizes, moving = residuals
        wider = np.sqrt(np.maximum(_squares(sizes) / len(sizes), 1))  # a short training shows a short range
        scale, sizes = scale * wider, sizes / wider
        self.own["scales"][check] = scale * (1 + moving * np.maximum(self._wandering(sizes), wandering))
        share = min(EXCEEDED * self.spans.smoothing / self.stride / len(sizes), 0.5)
        median, reached = np.quantile(np.sqrt(sizes**2 @ self.weights**2), [0.5, 1 - share])
        self._set_limit(check, median, max(margin * reached, self._noise(moving)))

    def _set_limit(self, check: int, median: float, limit: float) -> None:
        self.own["usual"][check] = median
        self.own["limits"][check] = np.sqrt(max(limit, LEAST_LIMIT * median) ** 2 - median**2)

    def _noise(self, moving: Flags) -> float:
        """A norm that plain noise hardly ever reaches."""
        return float(np.linalg.norm(self.weights[moving]) + self.tuning.noise * self.weights.max())

    def _wandering(self, sizes: Floats) -> Floats:
        """How much wider its scale must be: a variable that wanders, as a temperature does, has shown
        only a part of its range in training."""
        lag = max(int(self.spans.smoothing / self.stride), 1)
        renewed = _squares(sizes[lag:] - sizes[:-lag]) / (2 * len(sizes) * sizes.var(axis=0) + TINY)
        slow = np.maximum(1 - renewed / RENEWED, 0)  # the share of its variance that is not plain noise
        return np.asarray((slow * self.tuning.wander / np.maximum(renewed * len(sizes) / lag, 1)) ** 2)


def running_means(smooth: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        means = np.nancumsum(smooth, axis=0, dtype=float) / np.cumsum(~np.isnan(smooth), axis=0)
    return np.asarray(means, np.float32)


def _squares(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", rows, rows))


def _median(rows: Floats) -> Floats:
    """Of each column's known values. Several times as fast as `nanmedian`."""
    ordered = rows.T.copy()
    ordered.sort()
    return np.asarray(ordered[np.arange(len(ordered)), (len(rows) - np.isnan(ordered).sum(axis=1)) // 2])


def _profile(profile: Floats, smooth: Floats, median: Floats, times: Floats) -> Floats:
    """Set each slot of the day to its median, and give each vector's baseline."""
    profile[:] = median
    if len(profile) == 1 or np.isnan(times).any():
        return median
    slots = (times * len(profile)).astype(int) % len(profile)
    for slot in np.unique(slots):
        own = _median(smooth[slots == slot])
        profile[slot] = np.where(np.isnan(own), median, own)
    early, into = np.divmod(times * len(profile) - 0.5, 1)
    slopes, before = np.roll(profile, -1, axis=0) - profile, early.astype(int)
    return np.asarray(profile[before] + slopes[before] * into[:, None])


def _relations(sizes: Floats, ridge: float) -> tuple[Floats, Floats]:
    """A ridge regression of each variable on the others, and what it leaves unexplained in stretches that
    it was not fitted to."""

    def regress(products: Floats, count: int) -> Floats:
        identity = np.eye(len(products))
        inverse = np.linalg.inv(products / count + ridge * identity)
        slopes = identity - inverse / np.diag(inverse)
        # The ridge steadies the choice among alike variables, but must not weaken a clear relation.
        # A faint one is mostly chance, and counts by the share that it explains.
        shared = products @ slopes
        gains = np.diag(shared) / (np.einsum("ij,ij->j", slopes, shared) + TINY)
        explained = gains * np.diag(shared) / (np.diag(products) + TINY)
        return np.asarray(identity - slopes * gains * explained, np.float32)

    whole, folds = sizes.T @ sizes, np.array_split(sizes, FOLDS)
    left = [fold @ regress(whole - fold.T @ fold, len(sizes) - len(fold)) for fold in folds]
    return regress(whole, len(sizes)), np.concatenate(left)

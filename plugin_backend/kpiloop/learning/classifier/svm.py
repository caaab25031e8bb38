"""The NASA paper's two-class support vector machine, kept as plain numbers."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from kpiloop.domain.arrays import Flags, Floats
from kpiloop.learning.classifier.regression import Coefficient, named

SOFTNESS = 0.05  # scikit-learn's C: a few dozen verdicts, some of them wrong, call for a wide margin
LEAST_SCALE = 0.5  # features come in like sizes, and one that hardly varies is not blown up
REACH = 4.0  # in standard deviations: one wild feature must not outvote the rest


class Svm(BaseModel):
    model_config = ConfigDict(frozen=True)

    coefficients: dict[str, Coefficient]
    bias: float

    @classmethod
    def fit(
        cls, features: Floats, significant: Flags, weights: Floats | None = None, columns: Sequence[str] = ()
    ) -> Self:
        """Needs rows of both classes, and gives the two the same weight in all."""
        from sklearn import config_context
        from sklearn.svm import LinearSVC

        weights = np.ones(len(features)) if weights is None else weights
        totals = np.where(significant, weights[significant].sum(), weights[~significant].sum())
        known = np.isfinite(features)
        count = np.maximum(known.sum(axis=0), 1)
        centre = np.where(known, features, 0).sum(axis=0, dtype=np.float64) / count
        variance = np.square(np.where(known, features - centre, 0)).sum(axis=0) / count
        scale = np.maximum(np.sqrt(variance), LEAST_SCALE)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            # liblinear penalises the bias like a weight, unless its column is large.
            fitted = LinearSVC(C=SOFTNESS, dual=False, tol=1e-3, intercept_scaling=5).fit(
                _standard(features, centre, scale), significant, weights * weights.sum() / (2 * totals)
            )
        parts = centre.tolist(), scale.tolist(), fitted.coef_[0].tolist()
        return cls(coefficients=named(columns or _numbered(features), *parts), bias=fitted.intercept_[0])

    def margin(self, features: Floats, columns: Sequence[str] = ()) -> Floats:
        """Positive on the significant side of the boundary; the support vectors lie within -1 to 1."""
        known = [self.coefficients.get(name, Coefficient()) for name in columns or _numbered(features)]
        centre, scale, weights = np.array(known).T
        return np.asarray(_standard(features, centre, scale) @ weights + self.bias)

    def probability(self, features: Floats, columns: Sequence[str] = ()) -> Floats:
        """The margin on a scale of 0 to 1. It is not a calibrated probability."""
        return np.asarray((1 + np.tanh(self.margin(features, columns))) / 2)


def _numbered(features: Floats) -> list[str]:
    """For a fit that is never stored."""
    return [str(column) for column in range(features.shape[1])]


def _standard(features: Floats, centre: Floats, scale: Floats) -> Floats:
    standard = np.clip((features - centre) / scale, -REACH, REACH)
    return np.where(np.isnan(standard), 0, standard)

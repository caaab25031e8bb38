"""Linear models as plain numbers by name: a logistic regression, and the NASA paper's SVM."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from kpiloop.domain.arrays import Flags, Floats, Ints

LEAST_SCALE = 0.3  # a feature that hardly varies is not blown up
REACH = 3.0  # in standard deviations: one wild feature must not outvote the rest
PENALTY = 0.5  # on the square of each term of the logistic regression
SOFTNESS = 0.05  # the SVM's C: a few dozen verdicts, some of them wrong, call for a wide margin

Columns = Mapping[str, Floats]  # features by name; NaN is unknown


class Groups(NamedTuple):
    names: list[str]
    members: Ints  # rows x ways of grouping, as indices into the names


class Coefficient(NamedTuple):
    centre: float
    scale: float
    weight: float


class Linear(BaseModel, frozen=True):
    coefficients: dict[str, Coefficient]
    bias: float = 0
    effects: dict[str, float] = {}  # of belonging to a group

    @classmethod
    def logistic(
        cls, columns: Columns, groups: Groups, prior: Floats, truth: Flags, weights: Floats, firmness: Floats
    ) -> Self:
        """A correction to the prior log odds. Every term is drawn toward zero, so a group departs from the
        rest only as its evidence grows. scikit-learn's takes neither a prior nor a penalty for each term."""
        from scipy.optimize import minimize
        from scipy.special import expit

        dense, centre, scale = _standardised(columns)
        used, members = np.unique(groups.members.T, return_inverse=True)
        width, members = dense.shape[1], members.reshape(-1, len(truth))
        penalties = PENALTY * np.append(firmness, np.ones(len(used)))

        def by_term(features: Floats, values: Floats) -> Floats:
            return np.append(values @ features, np.bincount(members.ravel(), np.tile(values, len(members))))

        # Terms of like curvature take the optimiser a fraction of the steps.
        units = (by_term(dense**2, weights / 6) + penalties) ** -0.5

        def loss(scaled: Floats) -> tuple[float, Floats]:
            terms = scaled * units
            odds = prior + dense @ terms[:width] + terms[width:][members].sum(axis=0)
            slope = by_term(dense, weights * (expit(odds) - truth)) + penalties * terms
            return weights @ (np.logaddexp(0, odds) - truth * odds) + penalties @ terms**2 / 2, slope * units

        found = minimize(loss, np.zeros(len(units)), jac=True, method="L-BFGS-B", options={"ftol": 1e-5})
        terms = (found.x * units).round(4).tolist()
        effects = {groups.names[group]: term for group, term in zip(used, terms[width:], strict=True)}
        coefficients = dict(zip(columns, map(Coefficient, centre, scale, terms[:width]), strict=True))
        return cls(coefficients=coefficients, effects=effects)

    @classmethod
    def svm(cls, columns: Columns, truth: Flags, weights: Floats | None = None) -> Self:
        """Needs rows of both classes, and gives the two the same weight in all."""
        from sklearn import config_context
        from sklearn.svm import LinearSVC

        weights = np.ones(len(truth)) if weights is None else weights
        totals = np.where(truth, weights[truth].sum(), weights[~truth].sum())
        standard, centre, scale = _standardised(columns)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            # liblinear penalises the bias like a weight, unless its column is large.
            svm = LinearSVC(C=SOFTNESS, dual=False, tol=1e-3, intercept_scaling=5)
            svm.fit(standard, truth, weights * weights.sum() / (2 * totals))
        coefficients = dict(zip(columns, map(Coefficient, centre, scale, svm.coef_[0]), strict=True))
        return cls(coefficients=coefficients, bias=svm.intercept_[0])

    def margin(self, columns: Columns, groups: Groups | None = None) -> Floats:
        """Positive on the significant side. A feature counts only if both model and caller have it."""
        centre, scale, weights = np.array([self.coefficients.get(name, (0, 1, 0)) for name in columns]).T
        margin = self.bias + _standard(np.column_stack(list(columns.values())), centre, scale) @ weights
        if groups:
            margin += np.array([self.effects.get(name, 0.0) for name in groups.names])[groups.members].sum(
                axis=1
            )
        return np.asarray(margin)


def _standardised(columns: Columns) -> tuple[Floats, list[float], list[float]]:
    features = np.column_stack(list(columns.values())).astype(float)
    known = np.isfinite(features)
    count = np.maximum(known.sum(axis=0), 1)
    centre = np.where(known, features, 0).sum(axis=0) / count
    scale = np.sqrt(np.square(np.where(known, features - centre, 0)).sum(axis=0) / count)
    centre, scale = centre.round(4), np.maximum(scale, LEAST_SCALE).round(4)
    return _standard(features, centre, scale), centre.tolist(), scale.tolist()


def _standard(features: Floats, centre: Floats, scale: Floats) -> Floats:
    standard = np.clip((features - centre) / scale, -REACH, REACH)
    return np.where(np.isnan(standard), 0, standard)

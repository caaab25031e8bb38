"""Logistic regression that corrects a prior, with an effect for each group that a row belongs to."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from kpiloop.domain.arrays import Floats, Ints

LEAST_SCALE = 0.3  # a feature that hardly varies is not blown up
REACH = 3.0  # in standard deviations: one wild feature must not outvote the rest
BIAS_PENALTY, GROUP_PENALTY = 0.5, 0.5


class Inputs(NamedTuple):
    prior: Floats  # log odds
    features: Floats  # rows x features
    columns: Sequence[str]  # the features' names
    groups: Ints  # rows x ways of grouping, as indices into `names`
    loads: Floats  # the same shape: what each group's effect is multiplied by
    names: Sequence[str]

    def only(self, rows: Ints) -> "Inputs":
        rowwise = ("prior", "features", "groups", "loads")
        return self._replace(**{name: getattr(self, name)[rows] for name in rowwise})


class Coefficient(NamedTuple):
    centre: float = 0
    scale: float = 1
    weight: float = 0


def named(columns: Sequence[str], *parts: Sequence[float]) -> dict[str, Coefficient]:
    return dict(zip(columns, map(Coefficient, *parts), strict=True))


def contributions(coefficients: Mapping[str, Coefficient], inputs: Inputs) -> Floats:
    """What each feature adds to each row. One that is newer than the model adds nothing."""
    known = [coefficients.get(name, Coefficient()) for name in inputs.columns]
    centre, scale, weights = np.array(known, np.float32).T
    return np.asarray(_standard(inputs.features, centre, scale) * weights)


class Regression(BaseModel):
    """Every term is drawn toward zero, so a group departs from the pool only as its evidence grows."""

    model_config = ConfigDict(frozen=True)

    coefficients: dict[str, Coefficient]
    bias: float
    effects: dict[str, float]

    @classmethod
    def fit(cls, inputs: Inputs, truth: Floats, weights: Floats, penalty: Floats | float) -> Self:
        """scikit-learn's takes neither a prior nor a penalty for each term."""
        from scipy.optimize import minimize

        centre = np.average(inputs.features, 0, weights)
        scale = np.maximum(np.sqrt(np.average((inputs.features - centre) ** 2, 0, weights)), LEAST_SCALE)
        dense = np.column_stack([np.ones(len(truth)), _standard(inputs.features, centre, scale)])
        used, groups = np.unique(inputs.groups.T, return_inverse=True)
        width, groups, loads = dense.shape[1], groups.reshape(-1, len(truth)), inputs.loads.T
        penalties = np.r_[
            BIAS_PENALTY, np.broadcast_to(penalty, width - 1), np.full(len(used), GROUP_PENALTY)
        ]

        def by_term(columns: Floats, loads: Floats, values: Floats) -> Floats:
            return np.append(values @ columns, np.bincount(groups.ravel(), (loads * values).ravel()))

        # Terms of like curvature take the optimiser a fraction of the steps.
        units = (by_term(dense**2, loads**2, weights / 6) + penalties) ** -0.5

        def loss(scaled: Floats) -> tuple[float, Floats]:
            terms = scaled * units
            odds = inputs.prior + dense @ terms[:width] + (terms[width:][groups] * loads).sum(axis=0)
            probability = np.clip(chance(odds), 1e-12, 1 - 1e-12)
            surprise = -weights @ np.log(np.abs(1 - truth - probability))
            slope = by_term(dense, loads, weights * (probability - truth)) + penalties * terms
            return surprise + penalties @ terms**2 / 2, slope * units

        found = minimize(loss, np.zeros(len(units)), jac=True, method="L-BFGS-B", options={"ftol": 1e-5})
        terms = (found.x * units).round(4).tolist()
        effects = {inputs.names[group]: term for group, term in zip(used, terms[width:], strict=True)}
        coefficients = named(inputs.columns, centre.tolist(), scale.tolist(), terms[1:width])
        return cls(coefficients=coefficients, bias=terms[0], effects=effects)

    def terms(self, inputs: Inputs) -> tuple[Floats, Floats]:
        """What each feature, and each way of grouping, adds to each row's log odds."""
        effects = np.array([self.effects.get(name, 0.0) for name in inputs.names])
        return contributions(self.coefficients, inputs), effects[inputs.groups] * inputs.loads

    def correction(self, inputs: Inputs) -> Floats:
        features, groups = self.terms(inputs)
        return np.asarray(self.bias + features.sum(axis=1) + groups.sum(axis=1))


def chance(odds: Floats) -> Floats:
    """From log odds to a probability."""
    return np.asarray((1 + np.tanh(odds / 2)) / 2)


def _standard(features: Floats, centre: Floats, scale: Floats) -> Floats:
    return np.asarray(np.clip((features - centre) / scale, -REACH, REACH))

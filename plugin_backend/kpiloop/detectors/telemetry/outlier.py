"""Any of scikit-learn's outlier models in the place of IMS's distance."""

from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import numpy as np
from pydantic import Field

from kpiloop.detectors.contract import State
from kpiloop.detectors.telemetry.boxes import filled
from kpiloop.detectors.telemetry.ims import ImsMms
from kpiloop.domain.arrays import Floats
from kpiloop.domain.errors import InvalidInput

MAX_VECTORS = 2048  # training vectors, since some models take quadratic time
FITTED = 256  # models kept in memory; any other is fitted again from the state


@cache
def models() -> dict[str, Any]:
    from sklearn.base import OutlierMixin
    from sklearn.utils import all_estimators

    return {name: model for name, model in all_estimators() if issubclass(model, OutlierMixin)}


def _typed(value: object) -> object:
    """The config leaves numbers as text."""
    if not isinstance(value, str):
        return value
    for convert in int, float:
        with suppress(ValueError):
            return convert(value)
    return {"true": True, "false": False, "none": None}.get(value.lower(), value)


class Outlier(ImsMms):
    """The model says how odd a vector is. The boxes still say why, which such models cannot."""

    class Options(ImsMms.Options):
        model: str = "LocalOutlierFactor"
        parameters: dict[str, str | bool | int | float | None] = Field(default_factory=dict)

    min_width = 1e-6  # each model has a scale of its own

    def __init__(self, step: int, variables: tuple[str, ...], options: Options) -> None:
        super().__init__(step, variables, options)
        if options.model not in models():
            raise InvalidInput(
                f"detector.model: scikit-learn has no outlier model called {options.model!r}; "
                f"use {', '.join(models())}"
            )
        self.model = models()[options.model]
        allowed = self.model().get_params()
        if unknown := sorted(options.parameters.keys() - allowed.keys()):
            raise InvalidInput(
                f"detector.parameters: {options.model} has no {unknown[0]!r}; use {', '.join(allowed)}"
            )
        self.parameters = {name: _typed(value) for name, value in options.parameters.items()}
        # Every fit to the same state must give the same model, and one that scores new vectors.
        if "random_state" in allowed and self.parameters.get("random_state") is None:
            self.parameters["random_state"] = 0
        if "novelty" in allowed:
            self.parameters["novelty"] = True
        self._try_parameters()

    def _try_parameters(self) -> None:
        """Only a fit checks them, and the first real one may be a week away."""
        try:
            self.model(**self.parameters).fit(np.empty((0, 1)))
        except ValueError as error:
            if isinstance(error, TypeError):  # a bad parameter is both, and the lack of vectors is not
                raise InvalidInput(f"detector.parameters: {error}") from None

    def learn(self, vectors: Floats) -> State:
        return {**super().learn(vectors), "fitted_to": _padded(vectors)}

    def measure(self, model: State, vectors: Floats) -> tuple[Floats, Floats]:
        _, nearest = super().measure(model, vectors)
        whole = filled(np.where(np.isnan(vectors), nearest, vectors)).astype(np.float64)
        fitted = _fitted(self.options.model, tuple(self.parameters.items()), model["fitted_to"].tobytes())
        return -fitted.score_samples(whole), nearest


@lru_cache(FITTED)
def _fitted(model: str, parameters: tuple[tuple[str, object], ...], padded: bytes) -> Any:
    vectors = np.frombuffer(padded, np.float32).reshape(MAX_VECTORS, -1).astype(np.float64)
    try:
        return models()[model](**dict(parameters)).fit(vectors[~np.isnan(vectors[:, 0])])
    except ValueError as error:
        raise InvalidInput(f"detector: {model} cannot be fitted: {error}") from None


def _padded(vectors: Floats) -> Floats:
    """An even sample of the vectors, and then rows of NaN."""
    padded, count = (
        np.full((MAX_VECTORS, vectors.shape[1]), np.nan, np.float32),
        min(len(vectors), MAX_VECTORS),
    )
    padded[:count] = filled(vectors[np.arange(count) * len(vectors) // count])
    return padded

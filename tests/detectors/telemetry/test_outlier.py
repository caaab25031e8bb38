import numpy as np
import pytest

from kpiloop.detectors.telemetry.outlier import models
from kpiloop.domain.errors import InvalidInput
from tests.detectors.telemetry.samples import DAY, MEMORY, alarms, build, run, server

FAULT = slice(DAY // 4, DAY // 4 + 6)


def faulty():
    values = server(1, seed=1)
    values[FAULT] += np.random.default_rng(0).choice([1, 3], (6, 1)) * [1000, 50, 30]
    return values


@pytest.mark.parametrize("model", models())
def test_every_outlier_model_of_scikit_learn_scores_a_fault_above_usual_samples(model):
    detector = build("sklearn", model=model)
    scores = run(detector, faulty(), detector.trained([server(7)]))
    assert alarms(scores)[FAULT].any()
    assert alarms(scores)[FAULT.stop + 10 :].mean() < 0.1
    assert scores.shares[0, FAULT.stop - 1].argmax() == MEMORY


def test_parameters_arrive_as_text_and_reach_the_model():
    given = {"n_estimators": "7", "max_samples": "0.5", "bootstrap": "true", "contamination": "auto"}
    detector = build("sklearn", model="IsolationForest", parameters=given)
    wanted = {"n_estimators": 7, "max_samples": 0.5, "bootstrap": True, "contamination": "auto"}
    assert detector.parameters == {**wanted, "random_state": 0}
    state = detector.trained([server(7)])
    other = build("sklearn", model="IsolationForest", parameters={**given, "n_estimators": "8"})
    assert (run(detector, faulty(), detector.rewound(state)).score != run(other, faulty(), state).score).any()


def test_a_random_model_is_fitted_again_to_the_same_after_a_restart():
    first, second = (
        build("sklearn", model="IsolationForest", parameters={"n_estimators": "5"}) for _ in range(2)
    )
    state = first.trained([server(7)])
    np.testing.assert_array_equal(*(run(one, faulty(), one.rewound(state)).score for one in (first, second)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "KMeans"}, "no outlier model called 'KMeans'; use EllipticEnvelope, IsolationForest"),
        ({"model": "os.system"}, "no outlier model"),
        ({"parameters": {"trees": "5"}}, "LocalOutlierFactor has no 'trees'; use algorithm"),
        ({"parameters": {"n_neighbors": "many"}}, "'n_neighbors' parameter of LocalOutlierFactor must be"),
    ],
)
def test_a_bad_model_or_parameter_is_refused_before_any_training(options, message):
    with pytest.raises(InvalidInput, match=message):
        build("sklearn", **options)


def test_a_model_that_cannot_be_fitted_says_why():
    with pytest.raises(InvalidInput, match="OneClassSVM cannot be fitted: Precomputed matrix"):
        build("sklearn", model="OneClassSVM", parameters={"kernel": "precomputed"}).trained([server(2)])

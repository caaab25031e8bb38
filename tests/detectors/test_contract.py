"""What the loop relies on, for every built-in detector of both kinds."""

import io
import pickle
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from kpiloop import detectors
from kpiloop.detectors.contract import EXCLUDE, RESET, Detector, Samples
from kpiloop.domain.calendar import Calendar, Clock
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR, MINUTE, format_duration, from_datetime
from kpiloop.domain.traces import ALARM, CANDIDATE, NORMAL

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

VARIABLES = ("users", "drops", "load")
# Madrid's clocks go forward 13 days later, and Sydney's go back after 20.
MONDAY = from_datetime(datetime(2026, 3, 16, tzinfo=UTC))


@dataclass(frozen=True)
class Trial:
    """A detector and samples to try it on. Its results are a dictionary of entities x time x ... arrays."""

    detector: Detector
    values: np.ndarray
    marks: np.ndarray
    clock: Clock
    settled: int  # a sample well after training

    def copy(self):
        return replace(self, values=self.values.copy(), marks=self.marks.copy())

    def run(self, state=None, times=slice(None), entities=slice(None), strictness=1.0):
        values, marks = self.values[entities, times].copy(), self.marks[entities, times].copy()
        thresholds = np.empty((len(values), self.series, 3), np.float32)
        thresholds[:] = np.multiply.outer(strictness, self.detector.thresholds)
        state = self.detector.fresh(len(values)) if state is None else state
        scores = self.detector.score(state, Samples(values, marks, self.clock[times]), thresholds)
        np.testing.assert_array_equal(values, self.values[entities, times], "the samples were changed")

        # Only score and level mean anything where there is no score.
        scored = ~np.isnan(scores.score)
        rest = {"expected": scores.expected, "spread": scores.spread, "shares": scores.shares}
        return {
            "score": scores.score,
            "level": scores.level,
            "signals": np.where(scored[..., None], scores.signals, np.nan),
            **{name: np.where(scored, array, np.nan) for name, array in rest.items() if array is not None},
        }

    @property
    def series(self):
        return self.values.shape[2] if self.detector.kind == "kpi" else 1


@cache
def clean(name, step=HOUR, entities=2, timezone="UTC"):
    """Daily cycles in local time with a little noise. Training is short where it can be set."""
    found = detectors.find(name)
    options = {"training": format_duration(168 * step)} if "training" in found.Options.model_fields else {}
    monitor = Monitor(name="trial", kind=found.kind, step=f"{step}ms", detector={"name": name, **options})
    detector = detectors.build(monitor, VARIABLES)
    settled = detector.training // step + 120
    clock = Calendar(timezone).clock(MONDAY + step * np.arange(settled + 360), step)
    cycle = np.sin(2 * np.pi * clock.slot[:, None] * step / DAY + np.arange(3))
    noise = np.random.default_rng(0).normal(0, 0.03, (entities, *cycle.shape))
    values = ((5 + cycle + noise) * [20, 0.1, 1000]).astype(np.float32)
    return Trial(detector, values, np.zeros(values.shape, np.uint8), clock, settled)


def eventful(name):
    """Everything that changes a detector's state: a late start, gaps, faults and both marks."""
    trial = clean(name, entities=3).copy()
    values, marks, at = trial.values, trial.marks, trial.settled
    values[np.random.default_rng(1).random(values.shape) < 0.03] = np.nan
    values[0, :30] = values[1, at + 50 : at + 80] = np.nan
    values[:, at : at + 9, 0] *= 3
    values[2, at + 30 :] *= 2
    marks[0, at : at + 9] = marks[1, 40:50] = EXCLUDE
    marks[2, at + 60] = RESET
    return trial


def assert_same(found, wanted):
    np.testing.assert_array_equal(found["level"], wanted["level"])
    for key in wanted:
        np.testing.assert_allclose(found[key], wanted[key], rtol=1e-4, atol=1e-5, err_msg=key)


def joined(parts, axis):
    return {key: np.concatenate([part[key] for part in parts], axis) for key in parts[0]}


def alarms(result, times):
    """For each entity and time, whether any series is in alarm."""
    return (result["level"][:, times] == ALARM).any(axis=2)


@pytest.fixture(params=detectors.BUILT_IN)
def name(request):
    return request.param


@pytest.fixture
def trial(name):
    return clean(name).copy()


def test_results_have_the_promised_shapes_and_ranges(name):
    trial = eventful(name)
    result, shape = trial.run(), (*trial.values.shape[:2], trial.series)
    scored = ~np.isnan(result["score"])
    assert result["score"].shape == result["level"].shape == shape
    assert result["signals"].shape == (*shape, len(trial.detector.signals))
    assert result["expected"].shape == result["spread"].shape == trial.values.shape
    assert result["level"].dtype == np.int8
    assert set(np.unique(result["level"])) <= {NORMAL, CANDIDATE, ALARM}
    assert (result["level"][~scored] == NORMAL).all()
    assert (result["score"][scored] >= 0).all()
    seen = scored & ~np.isnan(trial.values)
    assert np.isfinite(result["expected"][seen]).all()
    assert (result["spread"][seen] >= 0).all()
    assert 0 < trial.detector.thresholds.low <= trial.detector.thresholds.medium
    assert trial.detector.thresholds.medium <= trial.detector.thresholds.high
    if trial.detector.kind == "telemetry":
        np.testing.assert_allclose(np.nansum(result["shares"], axis=2)[alarms(result, slice(None))], 1, 1e-4)


def test_it_scores_everything_after_its_training(trial):
    score = trial.run()["score"]
    assert np.isnan(score[:, 0]).all()
    assert np.isfinite(score[:, trial.detector.training // HOUR :]).all()


def test_a_fault_raises_an_alarm_that_ends_and_usual_samples_hardly_do(trial):
    at = trial.settled
    trial.values[0, at : at + 6, 1] *= 4
    result = trial.run()
    assert alarms(result, slice(at, at + 6))[0].any()
    assert alarms(result, slice(at + 24, None)).mean() < 0.05
    blamed = result.get("shares", result["score"])
    assert blamed[0, at + 3].argmax() == 1


def test_each_series_is_held_to_its_own_thresholds(trial):
    trial.values[:, trial.settled : trial.settled + 6] *= 3
    result = trial.run(strictness=np.array([[1], [1e6]]))
    assert alarms(result, slice(None)).any(axis=1).tolist() == [True, False]


def test_cuts_in_time_change_nothing(name):
    trial = eventful(name)
    trained, at = trial.detector.training // HOUR, trial.settled
    cuts = sorted([0, 0, 1, 45, *range(trained - 2, trained + 2), *range(at - 1, at + 12), at + 60, at + 61])
    state = trial.detector.fresh(3)
    parts = [trial.run(state, slice(start, end)) for start, end in pairwise([*cuts, None])]
    assert_same(joined(parts, axis=1), trial.run())


def test_cuts_between_entities_change_nothing(name):
    trial = eventful(name)
    state, later = trial.detector.fresh(3), slice(trial.settled + 4, None)
    trial.run(state, slice(later.start))
    parts = [
        trial.run({key: array[part].copy() for key, array in state.items()}, later, part)
        for part in (slice(0, 1), slice(1, 1), slice(1, 3))
    ]
    assert_same(joined(parts, axis=0), trial.run(state, later))


@pytest.mark.parametrize("name", [one for one in detectors.BUILT_IN if detectors.find(one).kind == "kpi"])
def test_one_kpi_alone_is_scored_again_as_it_is_among_the_others(name):
    trial, last = eventful(name), np.s_[:, :, 2:]
    state, past = trial.detector.fresh(3), slice(50, None)
    trial.run(state)
    together = trial.run(trial.detector.rewound(state), past)
    alone = Trial(trial.detector.only(VARIABLES[2:]), trial.values[last], trial.marks[last], trial.clock, 0)
    assert_same(
        alone.run(alone.detector.rewound(state), past), {key: together[key][last] for key in together}
    )


def test_later_samples_never_change_earlier_results(name):
    trial = eventful(name)
    at, before = trial.settled + 2, trial.run()
    trial.values[:, at:] *= -7
    trial.marks[:, at:] = EXCLUDE
    assert_same(*({key: array[:, :at] for key, array in one.items()} for one in (trial.run(), before)))


def test_state_is_plain_arrays_from_which_a_pickled_copy_of_the_detector_goes_on(name):
    trial = eventful(name)
    fresh, state, file = trial.detector.fresh(3), trial.detector.fresh(3), io.BytesIO()
    later = slice(trial.settled + 4, None)
    trial.run(state, slice(later.start))
    for key, array in state.items():
        assert array.dtype.kind in "biuf"
        assert (len(array), array.shape, array.dtype) == (3, fresh[key].shape, fresh[key].dtype)
    np.savez(file, **state)
    file.seek(0)
    restarted = replace(trial, detector=pickle.loads(pickle.dumps(trial.detector)))
    assert_same(restarted.run(dict(np.load(file, allow_pickle=False)), later), trial.run(state, later))


def test_a_second_run_gives_exactly_the_same(name):
    trial = eventful(name)
    np.testing.assert_equal(trial.run(), trial.run())


def test_a_rewound_state_finds_a_fault_again_and_leaves_the_live_one_alone(trial):
    at, state = trial.values.shape[1] - 10, trial.detector.fresh(2)
    trial.values[:, at : at + 6] *= 4
    trial.run(state)
    live = {key: array.copy() for key, array in state.items()}
    past = slice(max(at - trial.detector.memory // HOUR, 0), None)
    assert alarms(trial.run(trial.detector.rewound(state), past), slice(-10, -4)).any(axis=1).all()
    np.testing.assert_equal(state, live)


def test_gaps_are_not_scored_and_raise_nothing(trial):
    at = trial.settled
    trial.values[0, at : at + 50] = trial.values[1] = np.nan
    result = trial.run()
    assert np.isnan(result["score"][0, at : at + 50]).all()
    assert np.isnan(result["score"][1]).all()
    assert np.isfinite(result["score"][0, at + 50 :]).all()
    assert not alarms(result, slice(at, at + 53)).any()


def test_a_variable_that_is_never_there_leaves_the_others_working(trial):
    trial.values[:, :, 2] = np.nan
    trial.values[:, trial.settled : trial.settled + 6] *= 4
    assert alarms(trial.run(), slice(trial.settled, trial.settled + 6)).any(axis=1).all()


@pytest.mark.parametrize("constant", [0, 100])
def test_a_constant_series_is_quiet_until_it_moves(trial, constant):
    at = trial.settled
    trial.values[:] = constant
    trial.values[:, at : at + 6] = 50
    result = trial.run()
    assert (result["level"][:, :at] == NORMAL).all()
    assert np.isfinite(result["score"][:, at - 24 :]).all()
    assert alarms(result, slice(at, at + 6)).any(axis=1).all()


@pytest.mark.parametrize("absurd", [np.inf, -np.inf, 3e38, -3e38, 1e20])
def test_an_absurd_sample_gives_no_infinity_and_does_no_lasting_harm(trial, absurd):
    at = trial.settled
    trial.values[0, at, 0] = trial.values[1, 20, 0] = absurd
    trial.values[:, -6:, 0] *= 4
    result = trial.run()
    assert not any(np.isinf(array).any() for array in result.values())
    assert np.isfinite(result["score"][:, at + 1 :]).all()
    assert alarms(result, slice(at + 72, -6))[0].mean() < 0.05
    assert alarms(result, slice(-6, None))[0].any()


def test_excluded_samples_are_scored_but_never_become_normal(trial):
    at = trial.settled
    trial.values[:, at:-48] *= 0.01  # a lesser fall may end as a change of level
    trial.marks[:, at:-48] = EXCLUDE
    result = trial.run()
    assert alarms(result, slice(at + 6, -48)).mean() > 0.9
    assert alarms(result, slice(-24, None)).mean() < 0.1


def test_after_a_reset_the_new_level_is_normal_and_faults_are_found_again(trial):
    at = trial.settled
    trial.values[:, at:] *= 3
    trial.marks[:, at + 12] = RESET
    trial.values[:, -6:] *= 4
    result = trial.run()
    assert alarms(result, slice(at, at + 12)).any(axis=1).all()
    assert alarms(result, slice(at + 15, at + 60)).mean() < 0.1
    assert alarms(result, slice(at + 60, -6)).mean() < 0.05
    assert alarms(result, slice(-6, None)).any(axis=1).all()


@pytest.mark.parametrize("timezone", ["Europe/Madrid", "Australia/Sydney"])
def test_a_change_of_the_clocks_raises_nothing(name, timezone):
    trial = clean(name, timezone=timezone)
    (change,) = np.flatnonzero(np.diff(trial.clock.slot) % 24 != 1)
    days_after = slice(change, change + 48)
    result = trial.run()
    assert np.isfinite(result["score"][:, days_after]).all()
    assert alarms(result, days_after).mean() < 0.1


@pytest.mark.parametrize("step", [800, MINUTE, 15 * MINUTE, DAY])
def test_any_step_from_under_a_second_to_a_day_works(name, step):
    trial = clean(name, step, entities=1).copy()
    at = trial.settled
    trial.values[:, at : at + 6] *= 4
    state = trial.detector.fresh(1)
    result = trial.run(state)
    assert np.isfinite(result["score"][:, at:]).all()
    assert alarms(result, slice(at, at + 6)).any()
    assert sum(array.nbytes for array in state.values()) < 5e6

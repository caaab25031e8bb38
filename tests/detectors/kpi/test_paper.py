import numpy as np
import pytest

from kpiloop import detectors
from kpiloop.detectors.contract import EXCLUDE, Samples
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR

MONDAY = 4 * DAY
# Hours of 9 and 15 in turn: the mean is 12 and the deviation 3, so 18 units are a distance of one.
USUAL, UNIT = np.tile([9.0, 15.0], 12), 18
LOW, STRONG = 0.3, 0.6


def score(values, marks=0, after=None, **options):
    """From a fresh state, or from one that has seen the values `after` and is rewound."""
    monitor = Monitor(name="cells", step="1h", detector={"name": "paper", **options})
    detector = detectors.build(monitor, ("kpi",))
    state = detector.fresh(1)
    for stretch in (values,) if after is None else (after, values):
        shaped = np.array(stretch, np.float32)[None, :, None]
        clock = monitor.calendar.clock(MONDAY + HOUR * np.arange(len(stretch)), HOUR)
        samples = Samples(shaped, np.resize(np.uint8(marks), shaped.shape), clock)
        scores = detector.score(state, samples, np.array([[detector.thresholds]], np.float32))
        state = detector.rewound(state)
    return scores


def levels(values, **options):
    return "".join(".cA"[level] for level in score(values, **options).level.ravel())


def second_monday(*distances):
    values = np.tile(USUAL, 9)
    values[168 : 168 + len(distances)] += UNIT * np.array(distances)
    return values


def test_the_score_is_the_scaled_distance_from_the_slots_mean():
    scores = score(second_monday(0.2, -0.5))
    assert np.isnan(scores.score[0, :120]).all()
    assert scores.score[0, 168:171, 0] == pytest.approx([0.2, 0.5, 0])
    assert scores.expected[0, 168:170, 0] == pytest.approx([9, 15])
    assert scores.spread[0, 168, 0] == pytest.approx(0.27 * UNIT)


@pytest.mark.parametrize(
    ("distances", "wanted"),
    [
        pytest.param([STRONG], "c.......", id="a lone alert confirms nothing"),
        pytest.param([0.26, 0.26, 0.2], ".c......", id="near misses are candidates"),
        pytest.param([LOW, LOW], "cAcc....", id="low right after low"),
        pytest.param([LOW, 0, LOW], "c.c.....", id="low with a low further back"),
        pytest.param([LOW, 0, 0, STRONG], "c..Acc..", id="strong with any alert in reach"),
        pytest.param([STRONG, 0, 0, LOW], "c..Acc..", id="low with a strong one in reach"),
        pytest.param([STRONG, 0, 0, 0, STRONG], "c...c...", id="out of reach"),
        pytest.param([LOW, LOW, 0.22, 0.22], "cAAAcc..", id="it lasts down to max_dif"),
        pytest.param([LOW, LOW, 0, 0.22, 0.22, 0.22, 0.35], "cAccccAc", id="the border falls back"),
    ],
)
def test_alerts_confirm_an_anomaly_as_published(distances, wanted):
    assert levels(second_monday(*distances))[168:176] == wanted


def test_the_trigger_is_the_line_below_which_the_anomaly_is_confirmed():
    values = second_monday(0.25, STRONG)
    assert score(values).signals[0, 168:170, 0, 0] == pytest.approx([0, 0.25])
    assert "A" in levels(values, low=0.249)
    assert "A" not in levels(values, low=0.251)


def test_a_distance_like_the_last_and_like_yesterdays_is_no_alert():
    values = second_monday(0.1, 0.2, 0.24)
    values[192:195] += UNIT * np.array([0.2, 0.4, 0.45])
    assert levels(values)[192:195] == "..."


def test_only_the_normal_state_moves_the_profile_and_by_a_day_in_five():
    expected = score(second_monday(0.2, 0, STRONG, STRONG, STRONG)).expected[0, 192:197, 0]
    assert (expected - USUAL[:5]) / UNIT == pytest.approx([0.04, 0, 0.12, 0, 0], abs=1e-6)


def test_a_dead_cells_zeros_at_night_are_no_recovery():
    day = np.r_[np.full(8, 0.5), np.full(16, 10.0)]
    values = np.r_[np.tile(day, 7), day[:12], np.zeros(20), day[8:]]
    assert levels(values)[192:204] == "cccccccccc.."


def test_zeros_are_a_recovery_where_they_are_usual():
    assert levels(np.r_[np.zeros(168), 5, 5, np.zeros(6)])[168:] == "cAcc...."


def test_days_off_that_training_never_saw_are_learnt_from_the_first():
    office = np.r_[np.zeros(9), np.full(8, 10.0), np.zeros(7)] + 1
    week = np.r_[np.tile(office, 5), np.ones(48)]
    assert "A" not in levels(np.tile(week, 3))[6 * 24 :]


def test_a_fault_on_the_first_day_off_is_found_and_not_expected_on_the_next():
    values = np.tile(USUAL, 7)
    values[130:135] = 40
    found = levels(values)
    assert found[130:135] == "cAAAA"
    assert set(found[140:]) == {"."}


def test_training_goes_on_while_it_has_seen_little():
    values = np.r_[USUAL[:2], np.full(200, np.nan), np.tile(USUAL, 2)]
    assert np.flatnonzero(~np.isnan(score(values).score.ravel()))[0] == 230


def test_excluded_samples_stay_out_of_training():
    values, marks = np.tile(USUAL, 8), np.zeros(192)
    values[24:48], marks[24:48] = 500, EXCLUDE
    assert score(values, marks).spread[0, -1, 0] == pytest.approx(0.27 * UNIT)


def test_a_rewound_series_keeps_its_scale_and_learns_its_profile_again():
    scores = score(np.tile(2 * USUAL, 8), after=np.tile(USUAL, 8))
    assert scores.spread[0, -1, 0] == pytest.approx(0.27 * UNIT)
    assert scores.expected[0, -1, 0] == 30


def test_thresholds_that_do_not_rise_are_refused():
    with pytest.raises(InvalidInput, match="must rise"):
        score([1], low=0.5)

from dataclasses import replace
from math import exp

import numpy as np
import pytest

from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.time import HOUR
from kpiloop.domain.traces import ALARM, CANDIDATE, NORMAL, Series, Traces
from kpiloop.domain.verdicts import Example, Instance, Window
from kpiloop.learning.thresholds import REFINED, STEP, ThresholdTable, bounded_step, printed_step

START = ThresholdTable(monitor=Thresholds(1.0, 2.0, 4.0))


def example(kind, score=1.3, level=ALARM, entity="A", variable="drops", members=1, alerted=None, **more):
    """A verdict on anomalies that ran from hour 10 to hour 12."""
    trace = Traces(
        [Series(entity, variable)],
        np.array([0, 3]),
        np.arange(10, 13) * HOUR,
        ("score", "level"),
        np.array([[score, level]] * 3, np.float32),
    )
    shown = (level == ALARM if alerted is None else alerted,) * members
    return Example(1, kind, 0, Instance(1, Traces.join([trace] * members), shown), **more)


def low_after(*examples):
    return bounded_step(START, examples).monitor.low


def test_dismissals_raise_all_three_thresholds_in_proportion():
    low, medium, high = bounded_step(START, [example("dismissed")]).monitor
    assert low > 1
    assert (medium, high) == pytest.approx((2 * low, 4 * low))


@pytest.mark.parametrize("miss", [example("added", 0.7, NORMAL), example("confirmed", 0.9, CANDIDATE)])
def test_misses_lower_the_line(miss):
    assert low_after(miss) < 1


@pytest.mark.parametrize(
    "verdict",
    [
        example("confirmed"),
        example("confirmed", 1.01),
        example("dismissed", 0.95, CANDIDATE),
        example("dismissed", alerted=False),
        example("dismissed", reason="expected"),
        example("dismissed", reason="new_normal"),
        example("added", np.nan, NORMAL),
    ],
)
def test_it_rests_when_no_verdict_faults_the_line(verdict):
    assert bounded_step(START, [verdict] * 30) == START


def test_a_step_is_bounded_however_many_verdicts_call_for_it():
    assert low_after(*[example("dismissed")] * 500) == pytest.approx(exp(STEP))
    assert low_after(*[example("added", 0.9, NORMAL)] * 500) == pytest.approx(exp(-STEP))


def test_a_false_alarm_that_the_line_has_since_passed_does_not_raise_it_again():
    raised = ThresholdTable(monitor=Thresholds(1.4, 2.8, 5.6))
    assert bounded_step(raised, [example("dismissed", 1.3)]) == raised


def test_a_false_alarm_far_above_the_line_pulls_less():
    assert 1 < low_after(example("dismissed", 20)) < low_after(example("dismissed", 1.1))


def test_confirmed_incidents_just_above_the_line_stop_it_rising():
    assert low_after(example("dismissed"), example("confirmed", 1.05)) == 1


def test_a_step_stops_between_the_mistake_and_what_earlier_verdicts_agreed_with():
    earlier = [example("confirmed", 1.04)]
    assert 1.02 < bounded_step(START, [example("dismissed", 1.02)], earlier).monitor.low < 1.04


def test_an_earlier_mistake_starts_no_second_step():
    assert bounded_step(START, [example("confirmed", 3)], [example("dismissed")] * 9) == START


def test_a_detectors_own_trigger_stands_in_for_its_score():
    traces = replace(
        example("added").instance.traces, columns=("score", "trigger"), rows=np.array([[5, 0.9]] * 3)
    )
    assert not START.raises(traces).any()
    assert ThresholdTable(monitor=Thresholds(0.8, 2, 4)).raises(traces).all()


def test_a_verdict_weighs_one_however_many_members_it_has():
    assert low_after(example("dismissed", members=12)) == pytest.approx(low_after(example("dismissed")))


def test_modified_edges_pull_less_than_a_whole_mistake():
    def modified(start, end):
        verdict = example("modified", window=Window(start=start * HOUR, end=end * HOUR))
        verdict.instance.traces.column("score")[:] = 1.1, 3, 1.1
        return low_after(verdict)

    assert low_after(example("added", 0.9, NORMAL)) < modified(8, 14) < modified(10, 12) == 1
    assert 1 < modified(11, 11) < low_after(example("dismissed", 1.1))


@pytest.mark.parametrize("level", ["variable", "entity"])
def test_a_noisy_variable_or_entity_gets_its_own_line_as_evidence_grows(level):
    def gap(count):
        verdicts = [example("dismissed", **{level: "noisy"}), example("confirmed", 1.1)] * count
        quiet = Series("A", "drops")
        lows = bounded_step(START, verdicts).lows([quiet._replace(**{level: "noisy"}), quiet])
        return lows[0] / lows[1]

    assert gap(2) == 1
    assert gap(20) == pytest.approx(exp(STEP / 2))


def test_refinements_stay_near_the_monitor():
    table = START
    for _ in range(60):
        verdicts = [example("dismissed", 1.1 * table.lows([Series("B", "drops")])[0], entity="B")]
        table = bounded_step(table, [*verdicts, example("confirmed", 1.01)] * 20)
    assert table == ThresholdTable(monitor=START.monitor, entities={"B": REFINED})


@pytest.mark.parametrize("start", [0.6, 1.6])
def test_it_settles_on_the_experts_line_from_either_side(start):
    random = np.random.default_rng(0)
    table = ThresholdTable(monitor=Thresholds(start, 2 * start, 4 * start))
    for _ in range(8):
        low, verdicts = table.monitor.low, []
        for score in 0.5 * (1 + random.pareto(3, 200)):
            if score > low:
                verdicts.append(example("confirmed" if score > 1 else "dismissed", score))
            elif score > 1:
                verdicts.append(example("added", score, NORMAL))
        table = bounded_step(table, verdicts)
    assert table.monitor.low == pytest.approx(1, rel=0.01)


def test_lookup_multiplies_the_factors_and_survives_json():
    table = ThresholdTable(monitor=START.monitor, variables={"drops": 1.5}, entities={"B": 0.5})
    found = ThresholdTable.model_validate_json(table.model_dump_json()).lookup(["A", "B"], ["users", "drops"])
    assert found.dtype == np.float32
    assert found.tolist() == [[[1, 2, 4], [1.5, 3, 6]], [[0.5, 1, 2], [0.75, 1.5, 3]]]
    assert table.lows([Series("B", "drops"), Series("new", "new")]).tolist() == [0.75, 1]


def test_the_printed_rule_follows_equations_1_and_2():
    kinds = ["confirmed"] * 4 + ["dismissed"] * 2 + ["added", "modified"]
    verdicts = [replace(example("confirmed"), kind=kind) for kind in kinds]
    assert printed_step(START, verdicts).monitor == (1.375, 2.75, 5.5)
    assert printed_step(START, []) == START


def test_the_printed_rule_collapses_on_dismissals_but_never_to_zero():
    assert 0 < printed_step(START, [example("dismissed")]).monitor.low < 1e-3

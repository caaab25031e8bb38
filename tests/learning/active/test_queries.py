from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import pytest

from kpiloop.domain.monitor import Learning
from kpiloop.domain.thresholds import Thresholds
from kpiloop.learning.active.queries import ONE_SIDED, SPOT_CHECK, Table, ask
from kpiloop.learning.active.strategies import FLOW, following
from kpiloop.learning.model import Model
from tests.learning.incidents import example, kpi_instance, telemetry_instance

MODEL = Model(thresholds=Thresholds(1, 2, 4))
STRATEGIES = ["dynamic", "uncertain", "mlp", "random"]


def fleet(count=120, seed=0, held=0.0):
    """Instances, and whether each matters: those led by altitude do, whatever their score."""
    random, truth = np.random.default_rng(seed), {}
    for incident in range(1, count + 1):
        altitude, wind, compass = random.uniform(0, 5, 3)
        score = random.uniform(0.3, 0.9) if random.random() < held else random.uniform(1.5, 5)
        instance = telemetry_instance(score, altitude=[altitude], wind=[wind], compass=[compass])
        truth[replace(instance, incident=incident)] = bool(altitude > max(wind, compass))
    return truth


def session(truth, settings, answers):
    waiting, examples = {instance.incident: instance for instance in truth}, []
    for _ in range(answers):
        [question] = ask(MODEL, list(waiting.values()), examples, settings, 1)
        instance = waiting.pop(question.incident)
        examples.append(example(instance, truth[instance], asked=question.strategy))
    return examples


def test_a_labelling_run_begins_with_the_bootstrap_follows_the_flow_and_learns():
    examples = session(fleet(), Learning(strategy="dynamic"), 45)
    assert {one.asked for one in examples[:15]} == {"cluster", "outlier"}
    assert examples[15].asked == "mlp"
    for before, after in pairwise(examples[15:]):
        assert after.asked in following(before.asked, before.significant)
    assert {one.asked for one in examples} & {"cm_os", "cm_nos"}
    unseen = fleet(seed=1)
    assert np.mean((Table.of(examples, list(unseen)).margins() > 0) == list(unseen.values())) > 0.85


def test_a_contradiction_is_followed_by_the_cases_that_it_moved_for_as_long_as_they_prove_wrong():
    def drone(wind):
        return telemetry_instance(altitude=[5], wind=[wind])

    settings = Learning(strategy="dynamic", bootstrap_size=0)
    examples = [example(drone(0)), example(drone(20), False)]
    waiting = [drone(wind) for wind in np.linspace(1, 9, 60)]
    before = Table.of(examples, waiting).margins()
    examples.append(example(drone(2), False, asked="llp"))
    after = Table.of(examples, waiting).margins()
    moved = [waiting[at] for at in np.argsort(-after) if before[at] > 0 >= after[at]]

    [check] = ask(MODEL, waiting, examples, settings, 1)
    assert (check.strategy, check.incident) == ("cm_nos", moved[0].incident)
    waiting.remove(moved[0])
    [right] = ask(MODEL, waiting, [*examples, example(moved[0], False, asked="cm_nos")], settings, 1)
    [wrong] = ask(MODEL, waiting, [*examples, example(moved[0], asked="cm_nos")], settings, 1)
    assert (right.strategy, wrong.strategy) == ("llp", "cnm_nos")
    assert wrong.incident in [instance.incident for instance in moved]


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("answers", [[], [True] * 20, [False] * 20, [True, False] * 10])
def test_every_case_is_offered_once_with_a_reason_and_in_the_same_order_again(strategy, answers):
    instances = list(fleet(50, held=0.4))
    examples = [example(instance, answer) for instance, answer in zip(instances[30:], answers, strict=False)]
    questions = ask(MODEL, instances[:30], examples, Learning(strategy=strategy), 99)
    assert sorted(question.incident for question in questions) == list(range(1, 31))
    assert all(question.why.endswith(".") for question in questions)
    assert ask(MODEL, instances[:30], examples, Learning(strategy=strategy), 20) == questions[:20]


def test_nothing_is_asked_without_cases_or_budget():
    assert ask(MODEL, [], [], Learning(), 5) == ask(MODEL, [kpi_instance()], [], Learning(), 0) == []


def test_the_bootstrap_favours_the_stronger_of_cases_that_look_alike():
    weak, strong = ([telemetry_instance(score, altitude=[5]) for _ in range(40)] for score in (0.4, 4))
    asked = {question.incident for question in ask(MODEL, weak + strong, [], Learning(), 15)}
    assert sum(instance.incident in asked for instance in strong) >= 13


def test_another_seed_asks_other_questions():
    instances = list(fleet())
    assert ask(MODEL, instances, [], Learning(seed=1), 15) != ask(MODEL, instances, [], Learning(seed=2), 15)


def test_with_only_dismissals_it_looks_for_a_real_one_among_the_strongest():
    instances = [kpi_instance(score=score) for score in (1.5, 9, 0.5)]
    examples = [example(kpi_instance(), False, asked="llp") for _ in range(5)]
    settings = Learning(strategy="dynamic", bootstrap_size=5)
    assert ask(MODEL, instances[:2], examples, settings, 1)[0].incident == instances[1].incident


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_it_asks_on_both_sides_of_the_alert_line_and_spot_checks_the_held_back(strategy):
    examples = session(fleet(held=0.2), Learning(strategy=strategy, bootstrap_size=4), 32)[4:]
    assert (
        max(len(list(run)) for _, run in groupby(one.instance.alerted for one in examples)) <= ONE_SIDED + 1
    )
    assert [one.instance.alerted for one in examples if one.asked == SPOT_CHECK] == [(False,)] * 3


def test_dismissals_with_a_reason_do_not_change_what_is_believed():
    truth = fleet()
    instances, settings = list(truth), Learning(strategy="mlp")
    examples = [example(instance, truth[instance]) for instance in instances[:20]]
    real = [instance for instance in instances[20:70] if truth[instance]]
    planned = [example(instance, False, reason="expected") for instance in real]
    before = ask(MODEL, instances[70:], examples, settings, 50)
    assert ask(MODEL, instances[70:], examples + planned, settings, 50) == before
    assert (
        ask(MODEL, instances[70:], examples + [example(instance, False) for instance in real], settings, 50)
        != before
    )


def test_a_rationale_separates_what_the_detector_cannot():
    def cell(observed):
        return kpi_instance([observed] * 3)

    examples = [example(cell(3), False), example(cell(4), False), example(cell(9)), example(cell(8))]
    assert np.ptp(Table.of(examples, [cell(2), cell(7)]).margins()) == 0
    examples[-1] = replace(examples[-1], rationale="drops above 5")
    harmless, real = Table.of(examples, [cell(2), cell(7)]).margins()
    assert harmless < 0 < real


def test_a_verdict_from_another_detector_does_not_break_the_queue():
    examples = [
        example(kpi_instance(), asked="alert"),
        example(telemetry_instance(altitude=[3]), False, asked="llp"),
    ]
    questions = ask(MODEL, list(fleet(5)), examples, Learning(strategy="dynamic", bootstrap_size=0), 5)
    assert len(questions) == 5
    assert {question.strategy for question in questions} <= set(FLOW)

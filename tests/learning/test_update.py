import numpy as np
import pytest

from kpiloop.domain.traces import NORMAL
from tests.learning.reviews import FIRST, alerts, anomaly, propose, rounds, verdict

REAL, FALSE = anomaly(16), anomaly(16, sign=1)
CLEAR = rounds(20, ("confirmed", REAL), ("dismissed", FALSE))


@pytest.mark.parametrize("classifier", ["default", "svm"])
def test_clear_verdicts_give_a_version_that_is_adopted(classifier):
    proposal = propose(CLEAR, classifier=classifier)
    assert proposal.outcome == "adopted"
    assert "0 false alarms (was 20)" in proposal.why
    assert alerts(proposal.model, REAL) + alerts(proposal.model, FALSE) == [True, False]


def test_without_a_classifier_only_the_thresholds_move():
    model = propose(rounds(10, ("dismissed", anomaly(10.5))), classifier="none").model
    assert model.classifier is None
    assert 10.5 < model.thresholds.low < 12


def test_the_printed_rule_is_applied_unguarded():
    proposal = propose(rounds(20, ("confirmed", REAL)), update="paper")
    assert (proposal.outcome, proposal.model.thresholds.low) == ("unproven", 20)


def test_a_flood_of_dismissals_alone_takes_a_bounded_step():
    proposal = propose(rounds(200, ("dismissed", REAL)))
    assert proposal.outcome == "unproven"
    assert alerts(proposal.model, REAL) == [True]


def test_a_version_that_would_lose_the_confirmed_incidents_is_rejected():
    proposal = propose(rounds(10, ("confirmed", REAL), *[("dismissed", REAL)] * 9))
    assert proposal.outcome == "rejected"
    assert "miss a tenth" in proposal.why


@pytest.mark.parametrize("reason", ["expected", "new_normal"])
def test_dismissals_with_a_reason_do_not_lower_sensitivity(reason):
    explained = [verdict("dismissed", REAL, reason=reason) for _ in range(100)]
    assert propose(explained).model == FIRST
    assert propose(CLEAR + explained).model == propose(CLEAR).model


def test_the_guard_is_not_fooled_by_a_fit_to_noise():
    real = np.random.default_rng(0).random(100) < 0.4
    kinds = np.where(real, "confirmed", "dismissed").tolist()
    examples = [verdict(kind, anomaly(12, entity=str(at))) for at, kind in enumerate(kinds)]
    unseen = np.array(list(propose(examples).model.held_out.values()))
    assert abs(unseen[real].mean() - unseen[~real].mean()) < 0.25


def test_an_addition_where_the_detector_saw_nothing_leaves_no_classifier():
    unseen = anomaly(1, 1)
    unseen.column("level")[:] = NORMAL
    assert propose([verdict("added", unseen, hours=(0, 1))]).model.classifier is None


def test_beside_a_classifier_additions_do_not_sink_the_alert_line():
    model, examples = FIRST, []
    for day in range(12):
        since = examples[-1].verdict if examples else 0
        examples += [verdict("added", anomaly(8 * 0.9**day), hours=(0, 0)) for _ in range(5)]
        model = propose(examples, model, since).model
    assert model.thresholds_for(["A"], ["traffic"])[0, 0, 0] == pytest.approx(9)
    assert alerts(model, anomaly(7)) == [True]


def test_additions_that_the_detector_never_saw_neither_sink_the_line_nor_earn_trust():
    model, examples = FIRST, []
    for _ in range(12):
        since = examples[-1].verdict if examples else 0
        for _ in range(5):
            unseen = anomaly(3, 3)
            unseen.rows[:, unseen.columns.index("level")] = NORMAL
            examples.append(verdict("added", unseen, hours=(0, 1)))
        proposal = propose(examples, model, since)
        model = model if proposal.outcome == "rejected" else proposal.model
    assert model.thresholds.low == pytest.approx(0.9 * FIRST.thresholds.low)
    assert (
        propose(
            [*examples, verdict("dismissed", anomaly(12))], model, examples[-1].verdict
        ).model.classifier.verdicts
        <= 2
    )

from dataclasses import replace

import numpy as np
import pytest

from kpiloop.domain.time import DAY
from kpiloop.domain.traces import NORMAL
from tests.learning.reviews import FIRST, alerts, anomaly, learnt_from, propose, rounds, verdict

REAL, FALSE = anomaly(16), anomaly(16, sign=1)
CLEAR = rounds(20, ("confirmed", REAL), ("dismissed", FALSE))


@pytest.mark.parametrize("classifier", ["default", "svm"])
def test_clear_verdicts_give_a_version_that_is_adopted(classifier):
    proposal = propose(CLEAR, classifier=classifier)
    assert proposal.outcome == "adopted"
    assert "raises 0 false alarms. The detector alone alerts 20 and raises 20" in proposal.why
    assert alerts(proposal.model, REAL) + alerts(proposal.model, FALSE) == [True, False]


def test_without_a_classifier_only_the_thresholds_move():
    model = propose(rounds(10, ("dismissed", anomaly(10.5))), classifier="none").model
    assert model.of("traffic").classifier is None
    assert 10.4 < model.low("traffic") < 12


def test_the_printed_rule_is_applied_unguarded():
    proposal = propose(rounds(20, ("confirmed", REAL)), update="paper")
    assert (proposal.outcome, proposal.model.low("traffic")) == ("unproven", 20)


def test_a_classifier_that_would_lose_the_confirmed_incidents_is_not_used():
    proposal = propose(rounds(10, *[("dismissed", REAL)] * 9, ("confirmed", REAL)))
    assert (proposal.outcome, proposal.model) == ("rejected", FIRST)
    assert "would miss 10 more of 10 confirmed" in proposal.why


@pytest.mark.parametrize("reason", ["expected", "new_normal"])
def test_dismissals_with_a_reason_do_not_lower_sensitivity(reason):
    explained = [verdict("dismissed", REAL, reason=reason) for _ in range(100)]
    assert propose(explained).model == FIRST
    assert propose(CLEAR + explained).model == propose(CLEAR).model


def test_the_guard_is_not_fooled_by_a_fit_to_noise():
    """Each entity is seen once, so a fit could learn every verdict by heart."""
    kinds = np.where(np.random.default_rng(0).random(100) < 0.3, "confirmed", "dismissed").tolist()
    proposal = propose([verdict(kind, anomaly(10.5, entity=str(at))) for at, kind in enumerate(kinds)])
    assert "would miss" in proposal.why


@pytest.mark.parametrize("classifier", ["default", "svm", "none"])
def test_evidence_about_one_kpi_stays_with_it(classifier):
    noise = rounds(30, ("dismissed", anomaly(10.5, variable="counter")))
    model = learnt_from(CLEAR + noise, classifier=classifier)
    assert model.of("traffic") == learnt_from(CLEAR, classifier=classifier).of("traffic")
    assert model.low("users") == 10
    assert alerts(model, anomaly(10.5, variable="users")) == [True]


def test_an_update_that_changes_nothing_says_so():
    assert propose(CLEAR, learnt_from(CLEAR)).outcome == "unchanged"


def test_a_verdict_that_no_longer_stands_leaves_nothing():
    assert propose(CLEAR[:10], learnt_from(CLEAR)).model == learnt_from(CLEAR[:10])
    assert propose([], learnt_from(CLEAR)).model == FIRST


def test_additions_that_the_detector_never_saw_lower_the_threshold_a_little_and_lift_nothing():
    unseen = anomaly(3, 3)
    unseen.column("level")[:] = NORMAL
    model = learnt_from([replace(verdict("added", unseen, hours=(0, 1)), at=day * DAY) for day in range(50)])
    assert model.low("traffic") == pytest.approx(9.05, abs=0.01)
    assert alerts(model, anomaly(8)) == [False]


def test_without_a_classifier_all_thresholds_move_once_several_kpis_agree():
    noise = [verdict("dismissed", anomaly(10.5, variable=name)) for name in "abc"]
    assert learnt_from(noise[:2], classifier="none").low("users") == 10
    assert learnt_from(noise, classifier="none").low("users") > 10
    assert learnt_from(noise).low("users") == 10

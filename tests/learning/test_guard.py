import pytest

from kpiloop.domain.traces import Traces
from kpiloop.domain.verdicts import Example, Instance
from kpiloop.learning.guard import WINDOW, guard, recent

NOTHING = Instance(1, Traces.join([]), ())


def rule(kept=0, lost=0, found=0, still_false=0, silenced=0, newly_false=0, quiet=0):
    """The comparison on so many verdicts of each fate under the candidate."""
    fates = (
        [("confirmed", True, True)] * kept
        + [("modified", True, False)] * lost
        + [("added", False, True)] * found
        + [("dismissed", True, True)] * still_false
        + [("dismissed", True, False)] * silenced
        + [("dismissed", False, True)] * newly_false
        + [("dismissed", False, False)] * quiet
    )
    window = [Example(number, kind, 0, NOTHING) for number, (kind, _, _) in enumerate(fates)]
    return guard(window, [fate[1] for fate in fates], [fate[2] for fate in fates])


def test_a_better_version_is_adopted_with_its_figures():
    assert rule(kept=10, found=2, silenced=7, still_false=1) == (
        "adopted",
        "It does better than the version before. On the last 20 verdicts it alerts 12 of 12 confirmed "
        "incidents (was 10) and raises 1 false alarm (was 8).",
    )


@pytest.mark.parametrize(("kept", "lost", "outcome"), [(18, 2, "rejected"), (19, 1, "adopted")])
def test_losing_a_tenth_of_the_confirmed_is_rejected_whatever_else_is_gained(kept, lost, outcome):
    assert rule(kept=kept, lost=lost, silenced=100).outcome == outcome


def test_a_clearly_worse_version_is_rejected_but_one_within_chance_is_not():
    worse = rule(kept=20, newly_false=8, silenced=1, quiet=10)
    assert worse.outcome == "rejected"
    assert "clearly worse" in worse.why
    assert rule(kept=20, newly_false=4, silenced=3, quiet=10).outcome == "adopted"


@pytest.mark.parametrize("fates", [{}, {"kept": 5, "silenced": 4}, {"kept": 2, "lost": 1}, {"silenced": 50}])
def test_too_few_verdicts_or_too_few_confirmed_leave_it_unproven(fates):
    assert rule(**fates).outcome == "unproven"


def test_few_verdicts_can_still_reject_a_version_that_loses_them():
    assert rule(kept=1, lost=3).outcome == "rejected"


def test_the_window_rolls_and_leaves_out_dismissals_with_a_reason():
    examples = [
        Example(number, "dismissed", 0, NOTHING, reason="expected" if number % 2 else None)
        for number in range(4 * WINDOW)
    ]
    assert [example.verdict for example in recent(examples)] == list(range(2 * WINDOW, 4 * WINDOW, 2))

import numpy as np
import pytest

from kpiloop.learning.guard import Comparison


def compared(kept=0, lost=0, found=0, still_false=0, silenced=0, newly_false=0):
    """So many verdicts of each fate under the model."""
    fates = [(1, 1, 1), (1, 1, 0), (1, 0, 1), (0, 1, 1), (0, 1, 0), (0, 0, 1)]
    counts = [kept, lost, found, still_false, silenced, newly_false]
    return Comparison(*np.repeat(np.array(fates, bool), counts, axis=0).T)


def test_a_better_model_passes_with_its_figures():
    better = compared(kept=10, found=2, silenced=7, still_false=1)
    assert (better.objection, better.enough) == ("", True)
    assert str(better) == (
        "Tested on the last 20 verdicts, it alerts 12 of 12 confirmed incidents and raises 1 false alarm. "
        "The detector alone alerts 10 and raises 8."
    )


def test_losing_a_tenth_of_the_confirmed_is_refused_whatever_else_is_gained():
    assert "miss 2 more of 20" in compared(kept=18, lost=2, silenced=100).objection
    assert not compared(kept=19, lost=1, silenced=100).objection
    assert compared(kept=1, lost=3).objection


def test_a_clearly_worse_model_is_refused_but_one_within_chance_is_not():
    assert "clearly worse" in compared(kept=20, newly_false=8, silenced=1).objection
    assert not compared(kept=20, newly_false=4, silenced=3).objection


@pytest.mark.parametrize("fates", [{}, {"kept": 5, "silenced": 4}, {"kept": 2, "lost": 1}, {"silenced": 50}])
def test_too_few_verdicts_or_too_few_confirmed_leave_it_untested(fates):
    assert not compared(**fates).objection
    assert "not tested yet" in str(compared(**fates))

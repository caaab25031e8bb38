from itertools import product

import numpy as np
import pytest

from kpiloop.learning.active.strategies import CHECKS, FLOW, WHY, crossed, following, ranked

MARGINS = np.array([0.2, -3.0, 2.0, -0.1, 0.9, -0.7, 0.5])
DRAWS = np.array([0.5, 0.6, 0.7, 0.8, 0.1, 0.9, 0.3])
NONE = np.array([], int)


@pytest.mark.parametrize(
    ("strategy", "first"), [("mlp", 2), ("mln", 1), ("llp", 0), ("lln", 3), ("uncertain", 3), ("random", 4)]
)
def test_each_strategy_picks_the_case_that_the_paper_describes(strategy, first):
    assert ranked(strategy, MARGINS, NONE, DRAWS)[0] == first


def test_checks_go_through_what_changed_sides_from_the_boundary_outward():
    flipped = crossed(np.array([1, -1, -1, 1, -1, 1, -1]), MARGINS)
    assert ranked("cm_os", MARGINS, flipped, DRAWS).tolist() == [6, 4, 2]
    assert ranked("cm_nos", MARGINS, flipped, DRAWS).tolist() == [3, 5]


def test_one_changed_case_begins_no_check_but_ends_one():
    assert ranked("cm_os", MARGINS, np.array([4]), DRAWS).tolist() == []
    assert ranked("cnm_os", MARGINS, np.array([4]), DRAWS).tolist() == [4]


def test_the_flow_reaches_all_eight_strategies_and_explains_each():
    reached = {one for row in FLOW.values() for choices in row for one in choices}
    assert reached == set(FLOW) <= set(WHY)
    assert len(reached) == 8


def test_whatever_the_answers_the_flow_crosses_the_boundary_within_three_questions():
    for strategy, answers in product(FLOW.keys() - set(CHECKS), product([True, False], repeat=2)):
        path = [strategy]
        for answer in answers:
            path.append(next(one for one in following(path[-1], answer) if one not in CHECKS))
        assert {one[-1] for one in path} == {"p", "n"}

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from kpiloop.domain.time import SECOND
from kpiloop.domain.traces import Traces
from kpiloop.domain.verdicts import Window
from kpiloop.learning.rationales.cues import MOST_CUES, Cue, cues, shown, shown_by
from kpiloop.learning.rationales.parser import Behaviour, Clause
from tests.learning.incidents import example, kpi_instance, telemetry_instance

SHAPES = {
    "rises": [1, 2, 3, 4, 5, 6, 7, 8],
    "falls": [-1, -2, -3, -4, -5, -6, -7, -8],
    "spikes": [0.1, 0, 0.1, 9, 0.1, 0, 0.1, 0],
    "oscillates": [2, -2, 2, -2, 2, -2, 2, -2],
    "is flat": [0.5] * 8,
    "above 6": [0, 1, 7, 8, 7, 8, 7, 1],
    "below -6": [0, 1, -7, -8, -7, -8, -7, 1],
}


@pytest.mark.parametrize(
    ("said", "unlike"),
    [
        ("rises", "falls"),
        ("falls", "spikes"),
        ("spikes", "rises"),
        ("oscillates", "spikes"),
        ("is flat", "oscillates"),
        ("above 6", "below -6"),
        ("below -6", "above 6"),
    ],
)
@pytest.mark.parametrize("make", [kpi_instance, lambda values: telemetry_instance(drops=values)])
def test_a_clause_tells_unlabelled_traces_that_show_it_from_those_that_do_not(said, unlike, make):
    learnt = cues([example(make(SHAPES[said]), rationale=f"drops {said}")])
    like, other = shown_by(learnt, [make(SHAPES[said]), make(SHAPES[unlike])])[:, 0]
    assert like == pytest.approx(1)
    assert other < 0.2


def test_a_kpi_cue_is_about_its_own_kpi_and_fits_entities_of_any_size():
    learnt = cues([example(kpi_instance([4, 8]), rationale="drops rises")])
    busy = kpi_instance([1400, 1800], expected=1000, spread=100, entity="B2")
    assert shown_by(learnt, [busy, kpi_instance([4, 8], variable="traffic")])[:, 0] == pytest.approx([1, 0])


def test_a_window_makes_the_clauses_hold_at_the_same_time():
    def flight(dive, push):
        altitude, throttle = np.zeros((2, 60))
        altitude[dive : dive + 3], throttle[push : push + 3] = -5, 1
        return telemetry_instance(altitude=altitude, throttle=throttle)

    crash = example(flight(10, 10), rationale="altitude falls and throttle above 0.8")
    marked = replace(crash, window=Window(start=10 * SECOND, end=13 * SECOND))
    together, apart = shown_by(cues([marked]), [flight(40, 40), flight(20, 40)])[:, 0]
    assert together > 0.95
    assert apart < 0.05
    assert shown_by(cues([crash]), [flight(20, 40)])[0, 0] > 0.5


def test_a_window_sets_the_size_that_counts():
    instance = kpi_instance([2, 2, 2, 20])
    learnt = cues([example(instance, rationale="drops rises", window=Window(start=0, end=2 * SECOND))])
    assert shown_by(learnt, [kpi_instance([2]), kpi_instance([1])])[:, 0] == pytest.approx([1, 0.5])


def test_comments_untrue_clauses_and_dismissals_with_a_reason_teach_no_cue():
    instance = kpi_instance([4, 8])
    assert not cues(
        [
            example(instance, rationale="fibre cut"),
            example(instance, rationale="drops above 100"),
            example(instance, False, rationale="drops rises", reason="expected"),
        ]
    )


def test_cues_are_bounded_keep_the_most_cited_and_are_plain_data():
    examples = [example(kpi_instance([size]), rationale="drops rises") for size in (2, 3, 100)]
    examples += [example(kpi_instance([100]), rationale=f"drops above {limit}") for limit in range(40)]
    learnt = cues(examples)
    assert len(learnt) == MOST_CUES
    assert learnt[0][:2] == ((Clause("drops", "rises"),), (3,))
    plain = TypeAdapter(tuple[Cue, ...])
    assert plain.validate_json(plain.dump_json(learnt)) == learnt


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.floats(width=32), min_size=2, max_size=20), st.sampled_from([0, 1, np.nan]), st.data())
def test_features_are_bounded_and_depend_on_nothing_later_nor_on_other_traces(values, spread, data):
    every = [Cue((Clause("drops", one, 1),), (3,), 2 * SECOND) for one in get_args(Behaviour)]
    every.append(Cue((Clause("absent", "rises"),), (1,), 1))
    trace = kpi_instance(values, spread=spread).traces
    whole = shown(every, trace)
    cut = data.draw(st.integers(1, len(values)))
    joined = Traces.join([kpi_instance([9, -9, 9]).traces, trace.keep(np.arange(len(values)) < cut)])
    assert ((whole >= 0) & (whole <= 1)).all()
    np.testing.assert_allclose(shown(every, joined)[3:], whole[:cut], atol=1e-6)

from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kpiloop.learning.rationales.parser import LIMITS, Behaviour, Clause, parse

VARIABLES = [
    *("altitude", "throttle", "drop_rate", "rate", "RRC Setup SR (%)", "rx and tx", "cpu.load"),
    *("Высота", "掉话率", "Größe", "no answer", "m1", "m10", "SINR", "sinr"),
]
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def understood(text):
    return [str(clause) for clause in parse(text, VARIABLES).clauses]


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("altitude falls and throttle above 0.8", ["altitude falls", "throttle above 0.8"]),
        ("ALTITUDE Dropped sharply, the Throttle is stuck.", ["altitude falls", "throttle is flat"]),
        ("throttle>0,8 && altitude <= -3", ["throttle above 0.8", "altitude below -3"]),
        ("altitude under \u22122.5 m", ["altitude below -2.5"]),
        ("altitude above 1, throttle above 2", ["altitude above 1", "throttle above 2"]),
        ("altitude goes up and down while rate went up", ["altitude oscillates", "rate rises"]),
        ("altitude falls below 10", ["altitude falls", "altitude below 10"]),
        ("throttle over .2 and less than 0,75", ["throttle above 0.2", "throttle below 0.75"]),
        ("altitude and throttle spike", ["altitude spikes", "throttle spikes"]),
        ("drop rate increases", ["drop_rate rises"]),
        ("rrc setup sr (%) is below 95%", ["RRC Setup SR (%) below 95"]),
        ("rx and tx flatlines; cpu.load is flapping", ["rx and tx is flat", "cpu.load oscillates"]),
        ("ВЫСОТА falls\n掉话率 rises\uff0cgröße > 1e3", ["Высота falls", "掉话率 rises", "Größe above 1000"]),
        ("no answer rises and m10 high", ["no answer rises", "m10 rises"]),
        ("SINR low and sinr high", ["SINR falls", "sinr rises"]),
        ("altitude falls, altitude fell", ["altitude falls"]),
        ("altitude does not fall and throttle rises", ["throttle rises"]),
        ("not a gust but altitude falls", ["altitude falls"]),
    ],
)
def test_reads_what_an_engineer_would_type(text, clauses):
    assert understood(text) == clauses


@pytest.mark.parametrize(
    "text",
    [
        "",
        "altitude doesn't fall",
        "altitude is not above 3",
        "altitude no longer falls",
        "throttle !> 3",
        "!altitude falls",
        "not: altitude falls",
        "no sign that altitude falls and throttle rises",
        "neither altitude nor throttle rises",
        "altitude falls or rises",
        "altitude falls?",
        "maybe altitude falls",
        "altitude above 1,000",
        "altitude above 1,000,000",
        "altitude above 1.2.3",
        "altitude above 5k",
        "altitude above 1e999",
        "altitude above",
        "altitude up to 5",
        "altitude falls to 5",
        "Sinr low",
        "error rate rises",
        "m100 rises",
        "  =cmd|<b>x</b>",
    ],
)
def test_a_negated_or_unclear_phrase_is_only_a_comment(text):
    assert parse(text, VARIABLES).clauses == ()
    assert parse(text, VARIABLES).comment == text.strip()


def test_the_other_words_are_kept_as_the_comment():
    rationale = parse(
        "Hit a tree, altitude falls and throttle above 0.8; see ticket 12 and call Ops", VARIABLES
    )
    assert len(rationale.clauses) == 2
    assert rationale.comment == "Hit a tree, see ticket 12 and call Ops"
    assert parse("altitude falls.", VARIABLES).comment == ""


@st.composite
def clauses(draw, names):
    behaviour = draw(st.sampled_from(get_args(Behaviour)))
    value = draw(st.floats(allow_nan=False, allow_infinity=False)) if behaviour in LIMITS else None
    return Clause(draw(names), behaviour, value)


@seeded
@given(clauses(st.text(min_size=1, max_size=12).filter(str.strip)))
def test_a_clause_parses_back_to_itself_whatever_the_name(clause):
    rationale = parse(str(clause), [clause.variable, "other"])
    assert (rationale.clauses, rationale.comment) == ((clause,), "")


@seeded
@given(st.lists(clauses(st.sampled_from(VARIABLES)), unique=True, min_size=1, max_size=5))
def test_picked_clauses_and_a_comment_come_back_apart(picked):
    rationale = parse(" and ".join(map(str, picked)) + "; not seen before", VARIABLES)
    assert (rationale.clauses, rationale.comment) == (tuple(picked), "not seen before")


@seeded
@given(clauses(st.sampled_from(VARIABLES)), st.sampled_from(["not", "never", "no longer", "hardly", "isn't"]))
def test_a_negation_never_gives_a_clause(clause, word):
    predicate = str(clause).removeprefix(clause.variable)
    assert understood(f"{word} {clause}") == understood(f"{clause.variable} {word}{predicate}") == []


@seeded
@given(st.lists(st.sampled_from([*VARIABLES, "and", "falls", ">", "1", ",", ".", "is", "not"]) | st.text()))
def test_any_text_is_read_and_names_only_known_variables(words):
    rationale = parse(" ".join(words), VARIABLES)
    assert {clause.variable for clause in rationale.clauses} <= set(VARIABLES)
    assert rationale.clauses or rationale.comment == " ".join(words).strip()

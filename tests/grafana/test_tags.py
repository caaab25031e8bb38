import html
from urllib.parse import unquote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kpiloop.grafana import tags, text
from tests.servers.grafana_stand_in import pairs

seeded = settings(derandomize=True, max_examples=150, deadline=None)
names = st.text(min_size=1) | st.text("%:~3Aa25 \n", min_size=1) | st.sampled_from(sorted(tags.OUR_KEYS))


@pytest.mark.parametrize("name", ["A12", "drop_rate", "Drop rate (%)", "10.0.0.1/24", "Сектор 1", "a,b&c=d"])
def test_an_ordinary_name_stays_as_it_is_for_dashboard_variables_to_match(name):
    assert tags.entity_tag("cell", name) == f"cell:{name}"


@seeded
@given(names, names)
@example("%3A", "%:")
@example("k" * 200, "東" * 200)
def test_any_name_passes_through_grafana_unchanged_and_is_never_read_as_ours(key, name):
    tag = tags.entity_tag(key, name)
    ((stored_key, value),) = pairs([tag])
    assert f"{stored_key}:{value}" == tag
    assert max(len(stored_key), len(value)) <= 100
    assert stored_key.lower() not in tags.OUR_KEYS
    assert tags.word(tag) is None
    # What can be decoded again is shared with no other name. The rest carries a digest of the whole.
    for encoded, original in ((stored_key, key), (value, name)):
        assert unquote(encoded) == original or "%~" in encoded


def test_names_that_are_cut_short_still_differ():
    long = ["x" * 200 + ending for ending in ("a", "b", ":", "%3A")]
    lookalike = tags.tag("kpi", long[0]).removeprefix("kpi:")
    assert len({tags.tag("kpi", name) for name in (*long, lookalike)}) == 5


@pytest.mark.parametrize(
    ("typed", "word"),
    [
        ("confirmed", "confirmed"),
        (" DisMissed ", "dismissed"),
        ("Verdict: Confirmed", "confirmed"),
        ("new-normal", "new_normal"),
        ("planned", "works"),
        ("status:confirmed", None),
        ("confirmed:no", None),
        ("unconfirmed", None),
        ("verdict", None),
    ],
)
def test_verdict_tags_are_read_in_any_case_and_nothing_else_is(typed, word):
    assert tags.word(typed) == word


@seeded
@given(st.text())
def test_any_name_stays_text_on_one_line_and_is_never_taken_for_a_persons_words(name):
    escaped = text.escape(name)
    assert not set(escaped) & set("<>\"'\n\r")
    assert not name.isprintable() or html.unescape(escaped) == name
    ours = text.join([f"<b>{escaped}</b>: mean 1.", "<i>Confirmed</i>"])
    assert text.typed(ours, text.lines(ours)) == ""
    assert text.typed(f"Fibre cut {ours}\nticket 7", text.lines(ours)) == "Fibre cut\nticket 7"

"""What kpiloop assumes of Grafana's annotation API. The stand-in and the real server must both pass."""

import pytest

from kpiloop.grafana.client import GrafanaClient, Refused
from tests.loop.publish.annotated import Person


@pytest.fixture
def person(server):
    return Person(server)


def ids(rows):
    return sorted(row["id"] for row in rows)


def test_a_post_that_is_sent_twice_makes_two_annotations(person):
    assert ids([person.draw(1000, 2000, "a"), person.draw(1000, 2000, "a")]) == ids(person.find("a"))


def test_a_new_annotation_has_its_tags_cut_and_trimmed_and_an_edited_one_keeps_them_as_typed(person):
    row = person.draw(1000, 2000, "cell:a:b", " x ", "x", ":y")
    assert row["tags"] == ["cell:a", "x"]
    person.save(row, "site:c:d")
    assert [row["tags"] for row in person.find("site:c")] == [["cell:a", "x", "site:c:d"]]


def test_a_patch_changes_only_what_it_names(person):
    row = person.draw(1000, 2000, "a", data={"k": "v"})
    person.send("PATCH", row["id"], {"timeEnd": 3000})
    after = person.get(row)
    assert after == row | {"timeEnd": 3000, "updated": after["updated"]}
    person.send("PATCH", row["id"], {"tags": []})
    assert "tags" not in person.get(row)


def test_a_browsers_save_restores_old_times_and_keeps_the_data(person):
    row = person.draw(1000, 2000, "a", data={"k": "v"})
    person.send("PATCH", row["id"], {"timeEnd": 3000})
    person.save(row, "b")
    after = person.get(row)
    assert (after["timeEnd"], after["data"], after["created"]) == (2000, {"k": "v"}, row["created"])
    assert after["updated"] > row["updated"]


def test_an_annotation_cannot_leave_its_dashboard_and_tag_queries_find_it(server, person):
    row = person.draw(1000, 2000, "a", dashboardUID=server.dashboard(), panelId=1)
    person.send("PATCH", row["id"], {"dashboardUID": "", "panelId": 0, "text": "x"})
    person.draw(1000, 2000, "a")
    assert [one.get("dashboardUID") or None for one in person.find("a")] == [row["dashboardUID"], None]


def test_tags_match_all_or_any_in_their_own_case_and_a_bare_key_matches_any_value(person):
    both, one = person.draw(1, 2, "a", "verdict:x"), person.draw(1, 2, "a")
    person.draw(1, 2, "A")
    assert ids(person.find("a", "verdict")) == ids([both])
    assert ids(person.find("a", "verdict", matchAny="true")) == ids([both, one])
    assert person.find("verdict:y") == []


def test_a_query_for_all_tags_counts_the_tags_that_match(person):
    two, _ = person.draw(1, 2, "status:a", "status:b"), person.draw(1, 2, "status:a", "x")
    assert ids(person.find("status", "status:second")) == ids([two])


def test_a_tag_that_was_taken_off_still_matches_until_the_annotation_is_deleted(person):
    row = person.draw(1, 2, "a", "b")
    person.save(row, without=["a"])
    if not (found := person.find("a")):
        pytest.skip("this Grafana has the fix that Grafana 12 lacks")
    assert [one["tags"] for one in found] == [["b"]]
    person.send("DELETE", row["id"])
    assert person.find("a") == []


def test_the_time_filter_is_an_overlap_and_needs_both_ends(person):
    early, late = person.draw(1000, 2000), person.draw(3000, 4000)
    assert ids(person.find(**{"from": 2000, "to": 2999})) == ids([early])
    assert ids(person.find(**{"from": 2000, "to": 3000})) == ids([early, late])
    assert ids(person.find(**{"from": 0, "to": 2999})) == ids([early, late])


def test_a_limit_keeps_those_that_end_last_and_is_100_by_default(person):
    rows = [person.draw(1000 - number, 2000 + number) for number in range(102)]
    assert ids(person.send("GET").json()) == ids(rows[2:])
    assert ids(person.find(limit=101)) == ids(rows[1:])


def test_an_annotation_needs_text_and_at_most_500_bytes_of_tags(person):
    for text, tag, status in (("", "a", 400), ("x", "é" * 248, 200), ("x", "é" * 248 + "a", 400)):
        assert person.send("POST", body={"time": 1, "text": text, "tags": [tag]}).status_code == status


def test_a_deleted_annotation_is_not_found_and_can_be_deleted_again(person):
    row = person.draw(1000, 2000)
    methods = "DELETE", "GET", "PATCH", "DELETE"
    replies = [
        person.send(method, row["id"], {"text": "x"} if method == "PATCH" else None) for method in methods
    ]
    assert [reply.status_code for reply in replies] == [200, 404, 404, 200]


def test_a_viewer_reads_but_may_not_write_and_a_wrong_token_may_do_neither(server):
    viewer = GrafanaClient(server.settings(token=server.token("Viewer")))
    assert viewer.get("/annotations") == []
    with pytest.raises(Refused, match=r"403.*Editor role"):
        viewer.request("POST", "/annotations", json={"time": 1, "text": "x"})
    with pytest.raises(Refused, match=r"401.*grafana\.token"):
        GrafanaClient(server.settings(token="glsa_wrong")).get("/annotations")

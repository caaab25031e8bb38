"""The API as the panel and a script use it."""

import json

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings, strategies
from schemathesis.checks import not_a_server_error

from kpiloop.api.access import Access
from kpiloop.api.app import LARGEST_REQUEST, create_app

TOKEN = "a-token-of-some-length"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def as_user(role, login="someone"):
    context = json.dumps({"Login": login, "OrgRole": role}, ensure_ascii=False).encode().decode("latin-1")
    return {"Authorization": f"Grafana {TOKEN}", "X-Grafana-Context": context}


def with_an_alert(net):
    net.run().scale(0.2, 0, range(9), "traffic")
    return net.run(3, each=3)


@pytest.fixture
def net(network):
    return with_an_alert(network())


@pytest.fixture
def client(net):
    return create_app(net.loop, Access(TOKEN)).test_client()


def verdict(net, **fields):
    return {"verdicts": [{"key": "k", "kind": "confirmed", "incident": net.firing()[0].id, **fields}]}


def test_every_data_route_needs_the_token_whatever_identity_is_claimed(client):
    claimed, paths = as_user("Admin"), client.get("/v1/openapi.json").json["paths"]
    routes = [(path, method) for path, methods in paths.items() for method in methods]
    assert len(routes) > 15
    for headers in ({}, {**claimed, "Authorization": ""}, {**claimed, "Authorization": "Bearer wröng"}):
        for path, method in routes:
            reply = client.open(path.replace("{number}", "1"), method=method, headers=headers)
            assert (reply.status_code, list(reply.json)) == (403, ["message"])


def test_a_request_through_grafana_that_lost_its_identity_is_not_the_token_holder(client):
    assert client.get("/v1/session", headers={"Authorization": f"Grafana {TOKEN}"}).status_code == 403


@pytest.mark.parametrize(
    ("role", "reviewers", "allowed"),
    [
        ("None", "Viewer", [False, False, False]),
        ("Viewer", "Editor", [True, False, False]),
        ("Viewer", "Viewer", [True, True, False]),
        ("Editor", "Editor", [True, True, False]),
        ("Admin", "Editor", [True, True, True]),
    ],
)
def test_roles_decide_who_reads_reviews_and_rolls_back(net, role, reviewers, allowed):
    client, headers = create_app(net.loop, Access(TOKEN, reviewers)).test_client(), as_user(role)
    replies = [
        client.get("/v1/queue", headers=headers),
        client.post("/v1/verdicts", json=verdict(net), headers=headers),
        client.post("/v1/rollback", json={"monitor": "cells", "version": 1}, headers=headers),
    ]
    assert [reply.status_code for reply in replies] == [200 if one else 403 for one in allowed]


def test_a_verdict_carries_the_login_and_its_text_and_the_reply_has_the_next_question(client, net):
    text = '=1+1, "quoted": <b>断线</b>\nsecond line'
    body = verdict(net, rationale=text) | {"queue": {"limit": 5}}
    reply = client.post("/v1/verdicts", json=body, headers=as_user("Editor", "运维")).json
    (stored,) = reply["verdicts"]
    assert (stored["author"], stored["rationale"]) == ("运维", text)
    assert stored["incident"] not in [item["id"] for item in reply["queue"]["items"]]
    assert client.get(f"/v1/incidents/{stored['incident']}", headers=BEARER).json["verdicts"] == [stored]


@pytest.mark.parametrize(
    ("fields", "status", "reason"),
    [
        ({"kind": "maybe"}, 400, "verdicts[1].kind: Input should be 'confirmed', 'dismissed'"),
        ({"kind": "modified"}, 400, "needs a window"),
        ({"window": {"start": 2, "end": 1}}, 400, "the end must be between 0 and"),
        ({"reason": "expected"}, 400, "only a dismissed verdict can have one"),
        ({"comment": "x"}, 400, "unknown key; allowed: key, kind"),
        ({"rationale": "x" * 5000}, 400, "at most 4000 characters"),
        ({"incident": True}, 400, "verdicts[1].incident: Input should be a valid integer"),
        ({"incident": 999_999}, 404, "there is no incident 999999"),
    ],
)
def test_one_malformed_verdict_refuses_the_batch_with_the_reason(client, net, fields, status, reason):
    batch = verdict(net)["verdicts"] + verdict(net, key="other", **fields)["verdicts"]
    reply = client.post("/v1/verdicts", json={"verdicts": batch}, headers=BEARER)
    assert reply.status_code == status
    assert reason in reply.json["message"]
    assert not net.queue(view="reviewed")


@pytest.mark.parametrize(
    ("body", "status"),
    [(b" " * (LARGEST_REQUEST + 1), 413), (b"[" * 100_000, 400), (b"\xff", 400)],
    ids=range(3),
)
def test_a_body_past_the_limits_is_refused(client, body, status):
    assert client.post("/v1/verdicts", data=body, headers=BEARER).status_code == status


def test_repeated_parameters_are_alternatives(client):
    reply = client.get("/v1/queue?tag=cell:c0&tag=cell:c5&monitor=cells", headers=BEARER)
    assert reply.json["items"][0]["entity"] == "c0"


def test_a_thinned_chart_keeps_its_spikes_and_gaps(network):
    net = network()
    net.scale(9, 0, range(-100, -99), "traffic")
    net.scale(float("nan"), 0, range(-60, -30), "traffic")
    client = create_app(net.run().loop, Access(TOKEN)).test_client()
    query = {"monitor": "cells", "entity": "c0", "variable": "traffic"}
    whole, thin = (
        client.get("/v1/chart", query_string=query | {"points": points}, headers=BEARER).json["observed"]
        for points in (5000, 61)
    )
    assert len(thin) <= 61 < len(whole)
    assert None in thin
    assert max(filter(None, thin)) == max(filter(None, whole))


def test_another_site_can_neither_frame_the_page_nor_read_a_reply(client):
    reply = client.get("/v1/session", headers={**BEARER, "Origin": "http://elsewhere.example"})
    assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
    assert not {"Access-Control-Allow-Origin", "Set-Cookie"} & set(reply.headers.keys())


def test_health_and_metrics_need_no_token_and_hold_no_data(client, net):
    net.hour += 1
    assert client.get("/healthz").json == {"status": "ok"}
    metrics = client.get("/metrics").text
    assert 'kpiloop_cycle_lag_seconds{monitor="cells"} 3600.0' in metrics
    assert 'kpiloop_feed_stale{monitor="cells"} 0.0' in metrics
    assert "c0" not in metrics


def test_schemathesis_finds_no_server_error(net):
    schema = schemathesis.openapi.from_wsgi("/v1/openapi.json", create_app(net.loop, Access(TOKEN)))
    known = {"monitor": "cells", "entity": "c0", "variable": "users"}
    for operation in (found.ok() for found in schema.get_all_operations()):

        @given(operation.as_strategy(), strategies.booleans())
        @settings(max_examples=20, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
        def call(case, real_names):
            # Random names would all end at "no such monitor".
            for part in (case.query, case.body) if real_names else ():
                if isinstance(part, dict):
                    part.update({key: name for key, name in known.items() if isinstance(part.get(key), str)})
            case.call_and_validate(headers=BEARER, checks=[not_a_server_error])

        call()

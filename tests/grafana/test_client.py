import shutil
import subprocess
import traceback

import pytest

from kpiloop.domain.errors import InvalidInput, Unavailable
from kpiloop.grafana import client as module
from kpiloop.grafana.client import GrafanaClient
from tests.servers.grafana_stand_in import StandIn


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(module.RETRY, "sleep", lambda _: None)


@pytest.mark.parametrize(
    ("fault", "cause", "tries"),
    [
        ("hang", "did not answer within 200ms", 1),
        ("drop", "closed the connection", 3),
        ("cut off", "cut off", 3),
        ("login page", "login page", 1),
        ("redirect", "redirects", 1),
        (401, r"401.*check grafana\.token", 1),
        (429, "429.*limiting requests", 3),
        (500, "500", 1),
        (503, "503", 3),
    ],
)
def test_a_failure_names_its_cause_and_no_secret_and_a_write_is_never_repeated(stand_in, fault, cause, tries):
    client = GrafanaClient(stand_in.settings(timeout="200ms" if fault == "hang" else "30s"))
    stand_in.fault = lambda method, path: fault
    for method in ("GET", "POST", "PATCH"):
        with pytest.raises(Unavailable, match=cause) as raised:
            client.request(method, "/annotations", json={})
        assert stand_in.token() not in "".join(traceback.format_exception(raised.value))
    assert [method for method, _ in stand_in.requests] == ["GET"] * tries + ["POST", "PATCH"]


def test_a_passing_failure_is_retried(stand_in):
    stand_in.fault = lambda method, path: 502 if len(stand_in.requests) == 1 else None
    assert GrafanaClient(stand_in.settings()).api.annotations.find_annotations() == []


def test_a_grafana_that_is_down_cannot_be_reached():
    with StandIn() as server:
        client = GrafanaClient(server.settings())
    with pytest.raises(Unavailable, match=f"{server.url} cannot be reached"):
        client.get("/annotations")


@pytest.mark.parametrize("token", ["secret\nvalue", "secret€value"])
def test_a_token_that_no_header_can_hold_is_not_quoted(stand_in, token):
    with pytest.raises(InvalidInput, match=r"grafana\.token") as raised:
        GrafanaClient(stand_in.settings(token=token))
    assert "secret" not in str(raised.value)


def test_grafana_may_live_under_a_sub_path():
    with StandIn("/tools/grafana") as server:
        assert GrafanaClient(server.settings(url=server.url + "/")).get("/annotations") == []
    assert server.requests == [("GET", "/tools/grafana/api/annotations")]


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl, to make a certificate")
def test_a_private_certificate_is_trusted_only_through_ca_file(tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    with StandIn(certificate=(certificate, key)) as server:
        with pytest.raises(Unavailable, match=r"TLS.*ca_file"):
            GrafanaClient(server.settings()).get("/annotations")
        assert GrafanaClient(server.settings(ca_file=certificate)).get("/annotations") == []

import pytest

from kpiloop.config import load
from kpiloop.detectors import options_of
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import HOUR

MINIMAL = """\
influxdb: {url: "http://localhost:8086", database: ran}
monitors:
  - name: cells
    measurement: lte
    entity: cell
    step: 1h
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "kpiloop.yaml").write_bytes(text.encode(encoding))
        return load(tmp_path / "kpiloop.yaml")

    return read


def test_a_minimal_config_has_safe_defaults(read, tmp_path):
    config = read(MINIMAL)
    assert (config.server.host, config.server.reviewers) == ("127.0.0.1", "Editor")
    assert config.data_dir == tmp_path / "kpiloop-data"
    assert config.monitors[0].late_window == 3 * HOUR


def test_a_file_saved_on_windows_reads_the_same(read):
    assert read(MINIMAL.replace("\n", "\r\n"), "utf-8-sig") == read(MINIMAL)


def test_words_that_yaml_would_turn_into_other_things_stay_text(read):
    (monitor,) = read(MINIMAL + "    country: NO\n    where: {band: 007, tier: on}\n").monitors
    assert (monitor.country, monitor.where) == ("NO", {"band": "007", "tier": "on"})


def test_secrets_come_from_the_environment_as_they_are_and_are_never_shown(read, monkeypatch):
    monkeypatch.setenv("TOKEN", "a: 'secret' # of ${some} length")
    config = read(MINIMAL + "server:\n  token: ${TOKEN}\n")
    assert config.server.token.get_secret_value() == "a: 'secret' # of ${some} length"
    assert "secret'" not in repr(config)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("    stpe: 1h\n", r"monitors\[0\].stpe: unknown key; allowed: name, kind, step"),
        (
            "    learning: {update: fast}\n",
            r"monitors\[0\].learning.update: Input should be 'bounded' or 'paper'",
        ),
        ("    variables: {drops: {worse: up}}\n", r"variables.drops.worse: unknown key; allowed: bad, unit"),
        ("    late: 3\n", r"monitors\[0\].late: .* such as 15m"),
        ("    timezone: CET+1\n", r"timezone: .* IANA"),
        ("    country: Spain\n", r"country: .* ISO 3166"),
        ("    step: 5m\n", "line 7: the key step is repeated"),
        ("\tgroup: site\n", "line 7"),
        ("  - {name: cells, measurement: nr, step: 1h}\n", "cells is used twice"),
        ("  - {name: ../x, measurement: nr, step: 1h}\n", r"monitors\[1\].name: use up to 63 ASCII letters"),
        ("  - {name: other, step: 1h}\n", r"monitors\[1\].measurement: required"),
        (
            "server:\n  token: ${NOT_SET_ANYWHERE}\n",
            "line 8: the environment variable NOT_SET_ANYWHERE is not set",
        ),
        ("server: {token: hunter2}\n", "server.token: .* at least 16"),
        (
            "grafana: {url: 'http://admin:hunter2@localhost'}\n",
            "grafana.url: remove credentials from the address",
        ),
        ("grafana: {token: 'hunter2\n", "line"),
        ("x: " + "[" * 5000, "nested too deeply"),
    ],
)
def test_a_mistake_is_named_with_what_is_allowed(read, more, message):
    with pytest.raises(InvalidInput, match=message) as mistake:
        read(MINIMAL + more)
    assert "hunter2" not in str(mistake.value)


@pytest.mark.parametrize(
    ("detector", "message"),
    [
        ("prophet", "use robust, paper, residual, ims, sklearn"),
        ("ims", "needs a monitor of kind telemetry"),
        ("{name: paper, lag: 3}", "cells.detector.lag: unknown key; allowed: .*max_lag"),
    ],
)
def test_a_mistake_in_the_detector_is_named_too(read, detector, message):
    with pytest.raises(InvalidInput, match=message):
        options_of(read(f"{MINIMAL}    detector: {detector}\n").monitors[0])

"""The manual's samples are valid, its commands exist and run, and its links lead somewhere."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from kpiloop.cli import app, main
from kpiloop.config import Config, Grafana, InfluxDB, Server, load
from kpiloop.detectors import options_of
from kpiloop.domain.monitor import Learning, Monitor, Variable

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, pages=PAGES):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [block for page in pages for block in pattern.findall(page.read_text("utf-8"))]


def commands(pages=PAGES):
    lines = (line for block in blocks("sh", pages) for line in block.splitlines())
    split = (shlex.split(line.partition(" &")[0], comments=True) for line in lines)
    return [words[1:] for words in split if words and words[0].rpartition("/")[2] == "kpiloop"]


@pytest.mark.parametrize("sample", [one for one in blocks("yaml") if "monitors:" in one], ids=lambda _: "")
def test_config_samples_load(sample, tmp_path, monkeypatch):
    for name in re.findall(r"\$\{(\w+)\}", sample):
        monkeypatch.setenv(name, "a-secret-of-some-length")
    (tmp_path / "kpiloop.yaml").write_text(sample, "utf-8")
    assert all(options_of(monitor) is not None for monitor in load(tmp_path / "kpiloop.yaml").monitors)


def test_every_config_key_is_documented():
    page = (ROOT / "docs/configuration.md").read_text("utf-8")
    keys = {
        key
        for model in (Config, InfluxDB, Grafana, Server, Monitor, Variable, Learning)
        for key in model.model_fields
    }
    assert not [key for key in keys if not re.search(rf"[`.]{key}[`.]|^{key}:", page, re.MULTILINE)]


@pytest.mark.parametrize("arguments", commands(), ids=" ".join)
def test_commands_take_the_options_that_are_shown(arguments):
    name, *rest = arguments
    assert get_command(app).commands[name].make_context(name, rest).args == []


def test_the_readmes_commands_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for arguments in commands([ROOT / "README.md"]):
        if arguments[0] != "review":  # it serves until it is stopped
            monkeypatch.setattr(sys, "argv", ["kpiloop", *arguments])
            with pytest.raises(SystemExit, match=r"^0$"):
                main()
    printed = capsys.readouterr().out
    assert "anomalies in" in printed
    assert "Composite F1" in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


def test_every_dask_sample_keeps_its_http_routes_on_loopback():
    lines = [line for block in blocks("sh") for line in block.splitlines() if line.startswith("dask ")]
    assert lines
    assert all("--host" in line and "--dashboard-address 127.0.0.1:" in line for line in lines)

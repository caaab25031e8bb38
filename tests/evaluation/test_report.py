import re
from dataclasses import replace

import numpy as np
import pytest

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Entity
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import DAY, HOUR
from kpiloop.evaluation.history import daily_quality, daily_thresholds, daily_verdicts
from kpiloop.evaluation.replay import Labelled, replay
from kpiloop.evaluation.report import write_report
from kpiloop.simulation.network import simulate_network

MONITOR = Monitor(name="cells", step="1h", detector="paper", learning={"classifier": "none"})
MARKUP = '<script>alert("cell")</script>'


@pytest.fixture(scope="module")
def network():
    simulated = simulate_network(days=10, cells=4, end=20_000 * DAY + 5 * HOUR)
    grid = replace(simulated.grid, entities=[Entity(MARKUP), *simulated.grid.entities[1:]])
    return Labelled(grid, simulated.labels)


@pytest.fixture(scope="module")
def result(network):
    return replay(MONITOR, [network], warmup=5 * DAY)


def page_of(result, folder):
    write_report(result, folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_days_add_up_to_the_whole(result):
    assert sum(day.true_positives for day in daily_quality(result)) == result.quality().true_positives > 0
    assert sum(part.samples for part in daily_quality(result, 3)) == result.quality().samples
    assert daily_verdicts(result).sum() == sum(one.verdicts for one in result.progress.versions) > 0
    assert not daily_verdicts(result)[-1].any()


def test_a_days_thresholds_are_those_of_the_last_version_that_was_not_rejected(result):
    latest, *_, initial = result.progress.versions
    versions = [
        latest.model_copy(update={"at": result.start + day * DAY, "low": low, "outcome": outcome})
        for day, low, outcome in ((8, 0.2, "rejected"), (7, 0.3, "adopted"))
    ]
    progress = result.progress.model_copy(update={"versions": [*versions, initial]})
    assert daily_thresholds(replace(result, progress=progress))[:, 0].tolist() == [0.27, 0.27, 0.3, 0.3, 0.3]


def test_it_shows_the_figures_the_charts_and_every_entity(result, tmp_path):
    page = page_of(result, tmp_path)
    assert f"<dt>Composite F1</dt><dd>{result.quality().composite_f1:.3f}</dd>" in page
    assert f"A simulated expert gave {daily_verdicts(result).sum()} verdicts" in page
    assert len(re.findall(r'<path d="M[ML\d. ]+"/>', page)) == 11
    assert all(name in page for name in ("S01-B", "S01-C", "S02-A"))


def test_names_stay_text_and_nothing_is_fetched(result, tmp_path):
    page = page_of(result, tmp_path)
    assert "&lt;script&gt;alert" in page
    assert not re.search(r"<script|<link|src=|href=|url\(", page)


def test_one_day_with_no_events_and_no_verdicts_still_reads_well(network, tmp_path):
    quiet = Labelled(network.grid, np.zeros_like(network.labels))
    page = page_of(replay(MONITOR, [quiet], warmup=9 * DAY, budget=0), tmp_path)
    assert "There were no updates" in page
    assert not re.search(r"\b(nan|inf|None)\b", page)


def test_a_path_that_cannot_be_written_is_named(result, tmp_path):
    with pytest.raises(InvalidInput, match=f"cannot write {tmp_path}"):
        write_report(result, tmp_path)

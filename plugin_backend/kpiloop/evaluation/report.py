"""A replay as one HTML file that needs no network and runs no script."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import ArrayLike

from kpiloop import detectors
from kpiloop.domain.arrays import Floats
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.thresholds import Thresholds
from kpiloop.domain.time import DAY, format_duration
from kpiloop.evaluation.history import KINDS, daily_quality, daily_thresholds, daily_verdicts, scored_days
from kpiloop.evaluation.replay import Result

MOST_ENTITIES, MOST_VERSIONS = 200, 30
MOST_PERIODS = 30  # a long replay is measured by the week or more, as one day holds few events
LEFT, RIGHT, TOP, BOTTOM = 52, 508, 10, 190  # of a chart's plot, in the units of its SVG


class Line(NamedTuple):
    name: str
    path: str
    points: list[tuple[float, float, str]]  # with what hovering says


@dataclass(frozen=True)
class Chart:
    title: str
    lines: list[Line]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def write_report(result: Result, path: Path) -> None:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"count": "{:,}".format, "duration": format_duration, "figure": _figure}
    qualities = [(name, result.quality(name)) for name in result.alerts.truths]
    qualities.sort(key=lambda pair: len(pair[1].delays) - pair[1].events - pair[1].false_alarms)
    updates = [version for version in result.progress.versions if version.outcome != "initial"]
    page = templates.get_template("report.html").render(
        result=result,
        detector=detectors.choice_of(result.monitor).name,
        quality=result.quality(),
        verdicts=dict(zip(KINDS, daily_verdicts(result).sum(axis=0).tolist(), strict=True)),
        charts=_charts(result),
        plot={"left": LEFT, "right": RIGHT, "bottom": BOTTOM},
        entities=qualities[:MOST_ENTITIES],
        updates=len(updates),
        versions=[((one.at - result.start) // DAY, one) for one in updates[:MOST_VERSIONS]],
    )
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None


def _charts(result: Result) -> list[Chart]:
    days = np.array(scored_days(result)) + 1
    length = 1 if len(days) <= MOST_PERIODS else 7 * -(-len(days) // (7 * MOST_PERIODS))
    period = "day" if length == 1 else f"{length} days"
    parts, starts = daily_quality(result, length), days[::length]
    shares = {
        "Precision": [x.precision if x.true_positives + x.false_positives else np.nan for x in parts],
        "Event recall": [x.event_recall if x.events else np.nan for x in parts],
    }
    mistakes = {
        "False alarms": [x.false_alarms for x in parts],
        "Missed events": [x.events - len(x.delays) for x in parts],
    }
    verdicts = zip(KINDS, daily_verdicts(result).cumsum(axis=0).T, strict=True)
    thresholds = zip(Thresholds._fields, daily_thresholds(result).T, strict=True)
    return [
        _chart(f"Quality, every {period}", starts, shares, least=1),
        _chart(f"Mistakes, every {period}", starts, mistakes, least=4),
        _chart("Verdicts so far", days, {kind.title(): counts for kind, counts in verdicts}, least=4),
        _chart("Thresholds", days, {name.title(): values for name, values in thresholds}),
    ]


def _chart(title: str, days: ArrayLike, series: Mapping[str, ArrayLike], least: float = 0) -> Chart:
    """Lines against the day, from zero up to `least` or more. NaN leaves a gap."""
    x, ys = np.asarray(days, float), np.array(list(series.values()), float)
    y_ticks = _ticks(float(np.nanmax(np.append(ys, least))))
    x_ticks = [day for day in _ticks(max(x[-1], 5), 8) if x[0] <= day <= x[-1] and day.is_integer()] or [x[0]]

    def across(day: float) -> float:
        return round(float(np.interp(day, (x[0], x[-1]), (LEFT, RIGHT))), 1)

    def up(value: float) -> float:
        return round(float(np.interp(value, (0, y_ticks[-1]), (BOTTOM, TOP))), 1)

    lines = []
    for name, y in zip(series, ys, strict=True):
        known = np.flatnonzero(~np.isnan(y))
        points = [(across(x[at]), up(y[at]), f"{name}, day {x[at]:.0f}: {_figure(y[at])}") for at in known]
        pen = np.where(np.diff(known, prepend=-2) == 1, "L", "M")
        path = "".join(f"{move}{left} {top}" for move, (left, top, _) in zip(pen, points, strict=True))
        lines.append(Line(name, path, points if len(x) <= 2 * MOST_PERIODS else []))
    return Chart(
        title, lines, [(across(day), _figure(day)) for day in x_ticks], [(up(y), _figure(y)) for y in y_ticks]
    )


def _ticks(highest: float, most: int = 5) -> Floats:
    """Round numbers from zero to `highest` or just past it."""
    sizes = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(highest / most))
    size = sizes[sizes * most >= highest * (1 - 1e-9)][0]
    ticks: Floats = size * np.arange(np.ceil(highest / size - 1e-9) + 1)
    return ticks


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

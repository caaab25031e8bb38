"""From files to monitors and their grids."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from statistics import median_high, median_low

from pydantic import ValidationError

from kpiloop import detectors
from kpiloop.cli.options import MonitorOptions
from kpiloop.cli.output import progress, remark
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import format_duration
from kpiloop.domain.validation import explain
from kpiloop.domain.words import counted
from kpiloop.sources import counters
from kpiloop.sources.files import FileOptions, Sheet, Table, fields_of, grids, read
from kpiloop.sources.variables import Variables

MAX_NOTES = 100
SHORT_SHARE = 3  # a short recording trains on its first third


def read_sheets(paths: Sequence[Path], options: FileOptions) -> list[Sheet]:
    with progress("Reading") as report:
        sheets = read(paths, options, report)
    describe(sheets)
    return sheets


def describe(sheets: Sequence[Sheet]) -> None:
    """Says how each file was read; files that were read alike share a line."""
    alike = Counter(sheet.note for sheet in sheets)
    first = {sheet.note: sheet.path for sheet in reversed(sheets)}
    for note, count in list(alike.items())[:MAX_NOTES]:
        remark(f"{first[note]}{f' and {count - 1} more' if count > 1 else ''}: {note}")
    if len(alike) > MAX_NOTES:
        remark(f"... and {counted(len(alike) - MAX_NOTES, 'more line')} like these")


def read_monitors(
    paths: Sequence[Path],
    options: FileOptions,
    align: bool = False,
    scoring: MonitorOptions | None = None,
    on_time: bool = True,
) -> list[tuple[Monitor, list[Table]]]:
    """The config's monitor; or with no config, one for each step and set of variables that the files have.

    Nothing arrives late in a file. Unless `on_time` is true, the monitor still waits as a live one does.
    """
    scoring = scoring or MonitorOptions()
    late = {"late": "0s"} if on_time else {}
    if scoring.config:
        from kpiloop.config import load_monitors

        configured = load_monitors(scoring.config).chosen(scoring.monitor)
        return [_read_configured(paths, options, align, _adjusted(configured, options, scoring, late))]
    if scoring.monitor:
        raise InvalidInput("--monitor names a monitor in a config; pass --config too")
    sheets = read_sheets(paths, options)
    by_shape: dict[tuple[int, tuple[str, ...]], list[Table]] = {}
    kpis = scoring.kind != "telemetry" and not scoring.nominal_runs
    for table in _saying_counters(grids(sheets, align, kpis=kpis)):
        by_shape.setdefault((table.grid.step, table.grid.variables), []).append(table)
    monitors = []
    for number, ((step, _), tables) in enumerate(by_shape.items(), 1):
        name = "files" if number == 1 else f"files-{number}"
        plain = Monitor.model_validate(
            {"name": name, "step": format_duration(step), "group": sheets[0].group_tag}
        )
        monitors.append((_adjusted(plain, options, scoring, late), tables))
    return monitors


def _read_configured(
    paths: Sequence[Path], options: FileOptions, align: bool, monitor: Monitor
) -> tuple[Monitor, list[Table]]:
    sheets = read_sheets(paths, replace(options, monitor=monitor, step=monitor.step, exclude=monitor.exclude))
    monitor = monitor.model_copy(update={"group": monitor.group or sheets[0].group_tag})
    variables = Variables(monitor, fields_of(sheets))
    for problem in variables.problems:
        remark(f"{monitor.name}: {problem}")
    if not variables.names:
        raise InvalidInput(f"{monitor.name}: no variable is left to score; check `variables` and `exclude`")
    return monitor, _saying_counters(grids(sheets, align, monitor))


def _saying_counters(tables: list[Table]) -> list[Table]:
    if names := {name for table in tables for name in table.counters}:
        remark(counters.described(names))
    return tables


def _adjusted(
    monitor: Monitor, options: FileOptions, scoring: MonitorOptions, more: Mapping[str, str]
) -> Monitor:
    """With the options that were given in place of its own settings."""
    given = {
        "step": options.step and format_duration(options.step),
        "timezone": options.timezone,
        "exclude": (*monitor.exclude, *options.exclude),
        **{key: getattr(scoring, key) for key in ("kind", "detector", "country", "nominal_runs")},
        **({"kind": "telemetry", "runs": True} if scoring.nominal_runs else {}),
        **more,
    }
    settings = {key: getattr(monitor, key) for key in monitor.model_fields_set}
    settings |= {key: format_duration(one) for key, one in settings.items() if type(one) is int}  # durations
    try:
        monitor = Monitor.model_validate(settings | {key: one for key, one in given.items() if one})
    except ValidationError as error:
        raise InvalidInput(explain(error, Monitor)) from None
    if scoring.training is None:
        return monitor
    choice = detectors.choice_of(monitor)
    if "training" not in detectors.find(choice.name).Options.model_fields:
        raise InvalidInput(
            f"the detector {choice.name} has no --training; for short recordings, pass --kind telemetry"
        )
    return detectors.with_training(monitor, scoring.training)


def fit_training(
    monitors: Sequence[tuple[Monitor, list[Table]]], together: bool = False
) -> list[tuple[Monitor, list[Table]]]:
    """Telemetry that is too short for the usual training trains on its first part.

    Recordings that are too short even for that get a monitor of their own, unless they must stay `together`.
    """
    fitted = []
    for monitor, tables in monitors:
        if not detectors.trains_by_default(monitor):
            _say_longer_training(monitor, tables[0].grid.variables)
            fitted.append((monitor, tables))
            continue
        usual, own = detectors.build(monitor, tables[0].grid.variables).training, monitor
        while tables:
            lengths, training = [_length(table.grid) for table in tables], usual
            if (length := median_high(lengths)) <= usual:
                own = detectors.with_training(own, max(length // SHORT_SHARE // own.step, 1) * own.step)
                training = detectors.build(own, tables[0].grid.variables).training
            rest = [not together and one <= training < length for one in lengths]
            fitted.append((own, [table for table, later in zip(tables, rest, strict=True) if not later]))
            if training < length <= usual:
                names = [entity.name for table in fitted[-1][1] for entity in table.grid.entities]
                more = f" and {len(names) - 1:,} more" if names[1:] else ""
                remark(
                    f"{names[0]}{more}: too short for the usual training of {format_duration(usual)}, so the "
                    f"first {format_duration(training)} are trained on, and not judged. --training sets that."
                )
            tables = list(compress(tables, rest))
            own = monitor.model_copy(update={"name": f"{monitor.name[:50]}-short-{len(fitted)}"})
    return fitted


def _say_longer_training(monitor: Monitor, variables: tuple[str, ...]) -> None:
    if monitor.kind == "kpi" or monitor.runs or monitor.nominal:
        return
    used = detectors.build(monitor, variables).training
    if (asked := getattr(detectors.options_of(monitor), "training", used)) < used:
        remark(
            f"{monitor.name}: a training of {format_duration(asked)} is under {used // monitor.step} steps, "
            f"so the first {format_duration(used)} are trained on, and not judged."
        )


def _length(grid: Grid) -> int:
    """Of its median entity."""
    present = grid.present
    missing = present.argmax(axis=1) + present[:, ::-1].argmax(axis=1)
    return int(grid.length - median_low(missing.tolist())) * grid.step

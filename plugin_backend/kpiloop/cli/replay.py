"""kpiloop replay"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kpiloop.cli.options import (
    MonitorOptions,
    duration_option,
    option,
    reads_files,
)
from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.time import WEEK, format_duration, iso
from kpiloop.domain.words import counted

if TYPE_CHECKING:
    from kpiloop.domain.monitor import Monitor
    from kpiloop.evaluation.replay import Result
    from kpiloop.sources.files import FileOptions

Strategy = Literal["dynamic", "uncertain", "mlp", "random"]


@reads_files
def replay(
    folder: Annotated[Path, typer.Argument(help="Files with a label column: 1 where a sample is anomalous.")],
    scoring: MonitorOptions,
    files: "FileOptions",
    warmup: Annotated[
        int | None,
        duration_option("Time at the start to leave unmeasured. Default: 7d, or telemetry's training."),
    ] = None,
    budget: Annotated[
        int | None, typer.Option(min=0, max=200, help="The expert's verdicts a day. Default: 10.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The random seed. Default: 0.")] = None,
    mistakes: Annotated[float, typer.Option(min=0, max=1, help="The share of verdicts that are wrong.")] = 0,
    update: Annotated[Literal["bounded", "paper"] | None, option("How verdicts move thresholds.")] = None,
    classifier: Annotated[Literal["default", "svm", "none"] | None, option("The false-alarm filter.")] = None,
    strategy: Annotated[Strategy | None, option("How questions for the expert are chosen.")] = None,
    alerts: Annotated[Path | None, typer.Option(help="Write the alerts to this CSV file.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write a report to this HTML file.")] = None,
) -> None:
    """Measure detection on labelled files, with a simulated expert who gives verdicts."""
    from kpiloop.cli.files import fit_training, read_monitors
    from kpiloop.cli.output import progress, write_csv
    from kpiloop.evaluation import replay as evaluation

    for output in filter(None, (alerts, report)):
        if not output.parent.is_dir():
            raise InvalidInput(f"cannot write {output}: its folder does not exist")
    # With the late window of a live monitor, so that the figures hold for one.
    (monitor, tables), *others = read_monitors([folder], files, True, scoring, on_time=False)
    given = {"update": update, "classifier": classifier, "strategy": strategy, "budget": budget, "seed": seed}
    learning = monitor.learning.model_copy(update={key: one for key, one in given.items() if one is not None})
    monitor, budget, seed = monitor.model_copy(update={"learning": learning}), learning.budget, learning.seed
    if others:
        one, other = tables[0].grid, others[0][1][0].grid
        what = "step; pass --step" if one.step != other.step else "variables; replay them separately"
        raise InvalidInput(
            f"{one.entities[0].name} and {other.entities[0].name} cannot be replayed together: "
            f"they differ in their {what}"
        )
    data = [evaluation.Labelled(table.grid, table.labels) for table in tables if table.labels is not None]
    if len(data) < len(tables):
        name = next(table.grid.entities[0].name for table in tables if table.labels is None)
        raise InvalidInput(
            f"{name} has no label column, which the simulated expert needs; "
            "`kpiloop simulate` writes files with one"
        )
    if not warmup:
        ((monitor, _),) = fit_training([(monitor, tables)], together=True)
    if warmup is None:
        warmup = _usual_warmup(monitor, tables[0].grid.variables)
    with progress("Replaying") as done:
        result = evaluation.replay(
            monitor, data, warmup, budget, seed, mistakes, each_day=lambda _, day, days: done(day, days)
        )
    _summarise(result, budget)
    if alerts:
        with alerts.open("w", encoding="utf-8", newline="") as file:
            rows = (
                (entity, variable, iso(start), iso(end))
                for entity, variable, start, end in result.alerts.intervals()
            )
            write_csv(file, ("entity", "variable", "start", "end"), rows)
    if report:
        from kpiloop.evaluation.report import write_report

        write_report(result, report)


def _usual_warmup(monitor: "Monitor", variables: tuple[str, ...]) -> int:
    from kpiloop import detectors

    if monitor.runs:
        return 0
    if monitor.kind == "telemetry" and "training" in detectors.choice_of(monitor).options:
        return detectors.build(monitor, variables).training
    return WEEK


def _summarise(result: "Result", budget: int) -> None:
    from kpiloop.cli.output import print_table

    quality = result.quality()
    delay = quality.median_delay
    verdicts = sum(day.confirmed + day.dismissed + day.modified + day.added for day in result.progress.days)
    print(
        f"{counted(len(result.alerts.truths), 'entity')} over {counted(result.days, 'day')}, "
        f"after a warm-up of {format_duration(result.warmup)}. "
        f"A simulated expert gave {counted(verdicts, 'verdict')}, at most {budget} a day.\n"
    )
    rows = [
        ("Composite F1", f"{quality.composite_f1:.3f}"),
        ("Event F1", f"{quality.event_f1:.3f}"),
        ("Sample F1", f"{quality.sample_f1:.3f}"),
        ("Event recall", f"{quality.event_recall:.3f}"),
        ("Events found", f"{len(quality.delays):,} of {quality.events:,}"),
        ("False alarms", f"{quality.false_alarms:,}"),
        ("Median delay", "none found" if delay is None else f"{delay:g} samples"),
        ("Precision", f"{quality.precision:.3f}"),
        ("Recall", f"{quality.recall:.3f}"),
        ("Accuracy", f"{quality.accuracy:.4f}"),
        ("Error rate", f"{quality.error_rate:.4f}"),
        ("False positive rate", f"{quality.false_positive_rate:.4f}"),
    ]
    print_table(("Measure", "Value"), rows, right=("Value",))

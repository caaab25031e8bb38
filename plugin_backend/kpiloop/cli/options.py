"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from kpiloop.domain.time import parse_duration


def duration(text: str) -> int:
    try:
        return 0 if text == "0" else parse_duration(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def duration_option(help: str) -> Any:
    return typer.Option(help=help, parser=duration, metavar="DURATION")


ConfigFile = Annotated[Path, typer.Option("--config", envvar="KPILOOP_CONFIG", help="The config file.")]
CONFIG = Path("kpiloop.yaml")
Paths = Annotated[
    list[Path], typer.Argument(help="CSV, XLSX or Parquet files, or folders of them.", metavar="PATH...")
]
Kind = Annotated[
    Literal["kpi", "telemetry"], typer.Option(help="Judge each variable alone, or all as one vector.")
]
DetectorName = Annotated[
    str | None, typer.Option(help="robust (for kpi), paper, ims (for telemetry), or an installed one.")
]
Country = Annotated[str | None, typer.Option(help="For weekends and holidays, such as ES.")]
NominalRuns = Annotated[
    list[str] | None,
    typer.Option(help="Entities are separate runs; train on those with such names, as in 'nominal-*'."),
]
Seed = Annotated[int, typer.Option(min=0, help="For what is random.")]


def _file_options(
    time_column: Annotated[str | None, typer.Option(help="If it cannot be told.")] = None,
    entity_column: Annotated[
        str | None, typer.Option(help="Names the cell. Default: the file's name does.")
    ] = None,
    group_column: Annotated[
        str | None, typer.Option(help="Names the site, whose cells share incidents.")
    ] = None,
    variable_column: Annotated[str | None, typer.Option(help="Names the KPI, in a long file.")] = None,
    value_column: Annotated[str | None, typer.Option(help="Holds the value, in a long file.")] = None,
    timezone: Annotated[str, typer.Option(help="Of times that name none, and of the daily cycle.")] = "UTC",
    encoding: Annotated[str | None, typer.Option(help="If it is not UTF-8.")] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="If the dates could be either.")
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="If the numbers could have either.")
    ] = None,
    step: Annotated[int | None, duration_option("Default: the files' own.")] = None,
) -> None:
    """Only its signature is used."""


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading files, gathered in its `files` argument."""
    shared = signature(_file_options).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        from kpiloop.sources.files import FileOptions

        command(files=FileOptions(**{name: given.pop(name) for name in shared}), **given)

    own = [one for one in signature(command).parameters.values() if one.name != "files"]
    parameters = [one.replace(kind=Parameter.KEYWORD_ONLY) for one in (*own, *shared.values())]
    run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    return run

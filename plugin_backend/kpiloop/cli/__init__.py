"""The command line: parse, call the loop, present. Commands import late, so that --help is quick."""

import atexit
import gc
import os
import sys
from io import TextIOWrapper

import typer

from kpiloop.cli import check, detect, init, provision, replay, serve, simulate, transfer
from kpiloop.domain.errors import KpiloopError

app = typer.Typer(
    help="Anomaly detection for network KPIs and telemetry that learns from your verdicts.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # its tracebacks can show secrets in local variables
)
for command in (
    serve.demo,
    detect.detect,
    serve.review,
    replay.replay,
    init.init,
    serve.serve,
    check.check,
    provision.provision,
    transfer.ingest,
    transfer.import_,
    transfer.export,
    transfer.backup,
    simulate.simulate,
):
    summary = (command.__doc__ or "").partition("\n")[0]  # or the list of commands would cut it short
    app.command(command.__name__.rstrip("_"), short_help=summary)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"kpiloop {version('kpiloop')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", help="Show the version.", callback=_show_version, is_eager=True
    ),
) -> None:
    # Our own threads already use every core, and the matrices are small.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")


def tune_garbage_collection() -> None:
    """Each collection stops every thread, and few of our many objects are in cycles."""
    gc.set_threshold(20_000, 1, 20)
    atexit.register(gc.freeze)  # the system frees them all at once


def main() -> None:
    tune_garbage_collection()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a redirect on Windows would take the system's code page
    try:
        app(prog_name="kpiloop")
    except KpiloopError as error:
        sys.exit(f"kpiloop: {error}")
    except MemoryError:
        sys.exit("kpiloop: out of memory; take fewer entities or variables, or a longer step")
    except OSError as error:
        sys.exit(f"kpiloop: {error.filename or 'cannot write'}: {error.strerror}")

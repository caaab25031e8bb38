"""The command line: parse, call the loop, present. Commands import late, so that --help is quick."""

import atexit
import ctypes
import gc
import os
import sys
from contextlib import suppress
from io import TextIOWrapper

import typer

from kpiloop.cli import check, detect, init, provision, replay, serve, simulate, transfer
from kpiloop.domain.errors import KpiloopError

M_ARENA_MAX = -8  # of glibc's malloc.h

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


def tune_memory() -> None:
    gc.set_threshold(20_000, 1, 20)  # each collection stops every thread, and few objects are in cycles
    atexit.register(gc.freeze)  # the system frees them all at once
    with suppress(AttributeError, OSError, TypeError):  # it is not glibc
        # Threads take turns at a shard. With a heap each, none could reuse what another has freed.
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def main() -> None:
    tune_memory()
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

"""kpiloop serve, demo and review: the loop behind its API."""

from contextlib import ExitStack, closing
from hashlib import sha256
from pathlib import Path
from secrets import token_urlsafe
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from kpiloop.cli.options import (
    CONFIG,
    ConfigFile,
    MonitorOptions,
    Paths,
    duration_option,
    option,
    reads_files,
)
from kpiloop.domain.errors import InvalidInput

if TYPE_CHECKING:
    from kpiloop.service.sandbox import Sandbox
    from kpiloop.sources.files import FileOptions

Port = Annotated[
    int, typer.Option(min=0, max=65535, help="The port, on this machine only. 0 picks a free one.")
]
PORT = 8766  # beside the service's, so that both can run


def serve(config: ConfigFile = CONFIG) -> None:
    """Run the service: detection, annotations, alert state, learning and the API."""
    import logging

    from kpiloop.api import server
    from kpiloop.api.access import Access
    from kpiloop.api.app import create_app
    from kpiloop.api.relay import relay
    from kpiloop.cli.output import start_logging
    from kpiloop.config import load
    from kpiloop.service import wiring

    start_logging()
    settings, log = load(config), logging.getLogger(__name__)
    loop = wiring.open_loop(settings)
    with closing(loop.store):
        app = create_app(loop, Access(wiring.api_token(settings), settings.server.reviewers))
        app.register_blueprint(relay(settings.influxdb, wiring.api_token(settings)))
        jobs, watching = wiring.schedule_for(loop, settings), ", ".join(loop.monitors)
        server.serve(
            app,
            settings.server.host,
            settings.server.port,
            jobs,
            lambda url: log.info("serving %s at %s", watching, url),
        )
    log.info("stopped")


def demo(
    port: Port = PORT,
    data_dir: Annotated[Path | None, option("Save verdicts in this folder. Default: not saved.")] = None,
) -> None:
    """Try the whole loop on a simulated network, with no other server."""
    from kpiloop.cli.output import remark
    from kpiloop.simulation.demo import demo as simulated
    from kpiloop.store.database import Store

    _warn_of_missing_page()
    remark("Simulating 13 cells and a fleet of drones. None of this data is real.")
    with ExitStack() as stack:
        folder = data_dir or Path(stack.enter_context(TemporaryDirectory(prefix="kpiloop-demo-")))
        _show(simulated(stack.enter_context(closing(Store(folder)))), port, _token(data_dir))


@reads_files
def review(
    paths: Paths,
    scoring: MonitorOptions,
    files: "FileOptions",
    port: Port = PORT,
    data_dir: Annotated[Path | None, option("Save verdicts in this folder. Default: kpiloop-data.")] = None,
    hold_back: Annotated[int | None, duration_option("Hide the last days, to step through them.")] = None,
) -> None:
    """Review the anomalies in your own files. Your verdicts are saved."""
    from kpiloop.cli.files import fit_training, read_monitors
    from kpiloop.cli.output import remark
    from kpiloop.service.sandbox import Sandbox
    from kpiloop.store.database import Store

    _warn_of_missing_page()
    monitors = fit_training(read_monitors(paths, files, scoring=scoring))
    # The same paths find their verdicts again, and other paths never see them.
    name = sha256(repr(sorted(str(path.resolve()) for path in paths)).encode()).hexdigest()[:8]
    folder = data_dir or Path("kpiloop-data", f"review-{name}")
    remark(f"Verdicts are saved in {folder}. To export them: kpiloop export --data-dir {folder}")
    with closing(Store(folder)) as store:
        _show(
            Sandbox(
                store, [(monitor, [x.grid for x in tables]) for monitor, tables in monitors], hold_back or 0
            ),
            port,
            _token(folder),
        )


def _token(data_dir: Path | None) -> str:
    """The same after a restart, so that an open page reconnects."""
    from kpiloop.service.wiring import kept_token

    if data_dir:
        return kept_token(data_dir)
    try:
        return kept_token(Path(typer.get_app_dir("kpiloop")))  # for a demo, which saves nothing else
    except InvalidInput:  # a container may have no home to write to
        return token_urlsafe(32)


def _warn_of_missing_page() -> None:
    from kpiloop.api.app import NO_PAGE, PAGE
    from kpiloop.cli.output import remark

    if not PAGE.is_dir():
        remark(NO_PAGE)


def _show(sandbox: "Sandbox", port: int, token: str) -> None:
    from kpiloop.api import server
    from kpiloop.api.access import Access
    from kpiloop.api.app import create_app
    from kpiloop.cli.output import progress, remark, start_logging
    from kpiloop.service.schedule import Schedule
    from kpiloop.service.status import health

    if not sandbox.loop.store.lead():
        raise InvalidInput(
            f"another kpiloop is using {sandbox.loop.store.data_dir}; stop it, or pass another --data-dir"
        )
    remark("Scoring the history. The first run also compiles the detectors, which takes a while.")
    with progress("Scoring"):
        sandbox.catch_up()
    for state in health(sandbox.loop).monitors:
        if state.unscored:
            remark(f"{state.unscored_count:,} series are not scored: {state.unscored[0].why}")
    start_logging()

    def ready(url: str) -> None:
        # After the #, the token is never sent in a request line or logged.
        print(f"Review page: {url}/#token={token}", flush=True)
        remark("Press Ctrl+C to stop.")

    server.serve(
        create_app(sandbox.loop, Access(token), sandbox), "127.0.0.1", port, Schedule(sandbox.loop), ready
    )

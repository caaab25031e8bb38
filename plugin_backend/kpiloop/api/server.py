"""Serving the app until a signal says to stop."""

import gc
import logging
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager

from flask import Flask
from waitress.server import create_server

from kpiloop.api.app import LARGEST_REQUEST
from kpiloop.domain.errors import InvalidInput

THREADS = 8
# A request gives up the GIL at every row that it reads. By default a cycle would keep it 5 ms each time.
SWITCH_INTERVAL = 1e-4


def serve(
    app: Flask, host: str, port: int, jobs: AbstractContextManager[None], ready: Callable[[str], None]
) -> None:
    """`ready` is told the address once it accepts connections."""
    try:
        # Twice the app's limit, so that the app, which says why, is usually the one to refuse.
        server = create_server(
            app, host=host, port=port, threads=THREADS, max_request_body_size=2 * LARGEST_REQUEST
        )
    except (OSError, ValueError) as error:
        raise InvalidInput(
            f"cannot listen on {host}:{port}: {getattr(error, 'strerror', error)}; choose another port"
        ) from None
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    port = getattr(server, "effective_port", port)  # a host with several addresses has no one port
    sys.setswitchinterval(SWITCH_INTERVAL)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with jobs:
        gc.freeze()  # or each full collection would hold up requests while it walks the libraries' objects
        ready(f"http://{f'[{host}]' if ':' in host else host}:{port}")
        server.run()

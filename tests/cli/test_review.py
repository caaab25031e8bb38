"""`kpiloop demo` and `kpiloop review`, as processes of their own."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import ProxyHandler, Request, build_opener

from kpiloop.domain.time import HOUR
from kpiloop.simulation.output import write_cells


@contextmanager
def started(folder, *arguments):
    """Gives a caller of the API at the address that the command prints."""
    command = [sys.executable, "-m", "kpiloop.cli", *arguments, "--port", "0"]
    environment = os.environ | {"XDG_CONFIG_HOME": str(folder.with_name("config"))}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            url, token = process.stdout.readline().removeprefix("Review page: ").strip().split("/#token=")

            def call(path, body=None):
                data = None if body is None else json.dumps(body).encode()
                request = Request(f"{url}/v1{path}", data, {"Authorization": f"Bearer {token}"})
                with build_opener(ProxyHandler({})).open(request, timeout=60) as reply:
                    return json.load(reply)

            call.token = token
            yield call
        finally:
            process.terminate()
    assert process.returncode == 0


def test_the_demo_says_that_it_is_simulated_and_leaves_no_files(tmp_path):
    with started(tmp_path, "demo") as call:
        assert call("/session")["simulated"]
        assert call("/queue")["total"] >= 20
        assert call.token == (tmp_path.with_name("config") / "kpiloop" / "token").read_text()
    assert not list(tmp_path.iterdir())


def test_review_finds_its_verdicts_and_its_token_again_after_a_restart(tmp_path):
    write_cells(tmp_path / "cells", cells=4, days=14, step=HOUR, seed=0)
    with started(tmp_path, "review", "cells") as call:
        first, token = call("/queue")["items"][0]["id"], call.token
        call("/verdicts", {"verdicts": [{"key": "first", "incident": first, "kind": "confirmed"}]})
    with started(tmp_path, "review", "cells") as call:
        assert call.token == token
        reviewed = call("/queue?view=reviewed")["items"]
        assert [(item["id"], item["status"]) for item in reviewed] == [(first, "confirmed")]

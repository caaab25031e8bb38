"""Running a command, timing, and the one form in which a figure of speed is printed."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path


def kpiloop(*arguments: object, folder: Path | None = None, **variables: str) -> str:
    """What the command prints."""
    command = [Path(sys.executable).with_name("kpiloop"), *map(str, arguments)]
    # An install leaves bytecode behind, even where this environment would have none written.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert not done.returncode, done.stdout + done.stderr
    return done.stdout


def seconds(work: Callable[[], object], runs: int = 1) -> float:
    """The best of some runs, by the wall clock."""
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def peak_memory(process: int | str = "self") -> float:
    """In GB, on Linux."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1e6


def report(work: str, measured: str, target: str = "", met: bool = True) -> None:
    print(
        f"{work}: {measured}" + (f" (target: {target}; {'met' if met else 'MISSED'})" if target else ""),
        flush=True,
    )

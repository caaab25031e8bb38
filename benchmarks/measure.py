"""Timing, and the one form in which a figure of speed is printed."""

import time
from collections.abc import Callable
from pathlib import Path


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

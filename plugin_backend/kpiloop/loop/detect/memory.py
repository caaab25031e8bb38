"""Refusing more series than memory holds, before any of it is taken."""

from contextlib import suppress
from pathlib import Path

import psutil

from kpiloop.detectors.contract import Detector
from kpiloop.domain.errors import InvalidInput

SERIES_BYTES = 400  # beside the detector's state
SAMPLE_BYTES, SAMPLES_AT_ONCE = 60, 8_000_000  # a sample with its scores, and about a slice of history
CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def available() -> int:
    """The least that the machine, a container and `ulimit -v` leave to this process."""
    process = psutil.Process()
    used, left = process.memory_info(), [psutil.virtual_memory().available]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or "max"
            left.append(int(Path(path).read_text()) - used.rss)
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        left.append(limit - used.vms)
    return max(int(min(left)), 0)


def require(detector: Detector, entities: int, steps: int) -> None:
    """For the state of so many more entities, and for scoring so many of their steps."""
    series, state = entities * len(detector.variables), sum(x.nbytes for x in detector.fresh(1).values())
    need = entities * state + series * SERIES_BYTES + min(series * steps, SAMPLES_AT_ONCE) * SAMPLE_BYTES
    have = available()
    if need > have:
        raise InvalidInput(
            f"{entities:,} entities of {len(detector.variables):,} variables need about {need / 1e9:.2f} GB "
            f"of memory, and {have / 1e9:.2f} GB is available. Take fewer variables (exclude, --exclude) or "
            "entities (where), or a longer step (step, --step); give kpiloop more memory; or set a cluster"
        )

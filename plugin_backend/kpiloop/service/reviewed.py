"""What `review` and `demo` leave beside their store, so that it takes verdicts without the files."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from kpiloop.domain.errors import InvalidInput
from kpiloop.domain.grid import Grid, Recording
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.time import format_duration
from kpiloop.loop.detect.feeds import Feed
from kpiloop.loop.monitors import Loop
from kpiloop.store.database import Store

FILE = "monitors.json"
KEYS = {"name", "kind", "group", "timezone", "runs"}  # all that a verdict needs, beside the step


class _Saved(BaseModel):
    now: int
    monitors: list[tuple[dict[str, object], dict[str, tuple[int, int]]]]  # settings, and each feed's extent


def save(loop: Loop) -> None:
    monitors = [
        (
            x.monitor.model_dump(include=KEYS) | {"step": format_duration(x.monitor.step)},
            {name: feed.extent for name, feed in x.feeds.items() if feed.extent},
        )
        for x in loop.scorers.values()
    ]
    _path(loop.store).write_text(_Saved(now=loop.clock(), monitors=monitors).model_dump_json(), "utf-8")


def reopen(store: Store) -> Loop:
    """Its feeds have their times, and no samples."""
    try:
        saved = _Saved.model_validate_json(_path(store).read_bytes())
    except (FileNotFoundError, ValidationError):
        raise InvalidInput(
            f"{store.data_dir} does not say what was reviewed in it; run `kpiloop review` on it once, "
            "or pass --config if it is a service's"
        ) from None
    empty = Recording(Grid([], (), 0, 1, np.empty((0, 0, 0), np.float32)))
    monitors = [
        (Monitor.model_validate(settings), [Feed(empty, *one) for one in feeds.items()])
        for settings, feeds in saved.monitors
    ]
    return Loop(store, monitors, lambda: saved.now)


def _path(store: Store) -> Path:
    return store.data_dir / FILE

"""Which anomalies are still open, and how the others ended."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kpiloop.domain.arrays import Flags, Ints
from kpiloop.domain.grid import Grid
from kpiloop.domain.monitor import Monitor
from kpiloop.domain.traces import Traces
from kpiloop.domain.works import Works, under_works


def endings(
    monitor: Monitor,
    grid: Grid,
    sampled: Flags,
    traces: Traces,
    keys: Ints,
    newest: Flags,
    harmful: Flags,
    now: int,
    works: Sequence[Works],
) -> tuple[Flags, NDArray[np.object_]]:
    """`sampled` is entities x time x series. `newest` marks the traces with their series' newest sample.

    An anomaly has recovered only if a sample that is not in one followed it.
    """
    ends, (entity, column) = traces.times[traces.last], np.divmod(keys, sampled.shape[2])
    after = (ends - grid.start) // grid.step + 1
    followed = (after >= 0) & (after < grid.length) & ~newest
    followed[followed] = sampled[entity[followed], after[followed], column[followed]]
    until = np.where(harmful, max(now, grid.end), ends + monitor.gap)  # the next sample is awaited so long
    ongoing, ended = newest & (now <= until), np.full(len(traces), "recovered", object)
    for at in np.flatnonzero(~followed if works else ~followed & ~ongoing).tolist():
        later = sampled[entity[at], max(after[at], 0) : grid.index(until[at] + 1), column[at]]
        if newest[at] or not later.any():
            times = ends[at] + grid.step, min(until[at], now)
            owner, variable = grid.entities[entity[at]], traces.series[at].variable
            muted = under_works(works, [owner], times, grid.step, [variable])[0]
            ongoing[at] &= not muted[1]
            ended[at] = "muted" if muted.any() else "no_data"
    ended[traces.column("level_changed")[traces.last] > 0] = "level_changed"
    continued = (keys[:-1] == keys[1:]) & (traces.times[traces.first[1:]] == ends[:-1] + grid.step)
    ended[ongoing] = ended[:-1][continued] = None  # by another anomaly, which its expert had not seen
    return ongoing, ended

"""Shortening the traces of anomalies that stay open, so that a cycle costs no more as they grow old."""

from dataclasses import replace

import numpy as np

from kpiloop.domain.arrays import Floats
from kpiloop.domain.traces import Traces
from kpiloop.loop.detect.impact import hourly_impact

LONGEST, HEAD, TAIL = 1000, 300, 200  # rows: past the first, all but the head and the tail are folded
ADDED_UP = ("observed", "expected", "failures", "cost")


def folded(traces: Traces) -> Traces:
    """The middle of a long trace becomes a row for each kind of harm, with the same peak, impact and loss."""
    long = np.flatnonzero(np.diff(traces.offsets) > LONGEST)
    if not len(long):
        return traces
    rows, kept = traces.rows.copy(), np.ones(len(traces.rows), bool)
    harm = np.nan_to_num(traces.column("harm"))
    for index in long:
        middle = np.arange(traces.first[index] + HEAD, traces.last[index] + 1 - TAIL)
        kept[middle] = False
        for kind in np.unique(harm[middle]):
            alike = middle[harm[middle] == kind]
            rows[alike[-1]], kept[alike[-1]] = _one_row(rows[alike], traces.columns), True
    return replace(traces, rows=rows).keep(kept)


def _one_row(rows: Floats, names: tuple[str, ...]) -> Floats:
    columns = dict(zip(names, rows.T.astype(float), strict=True))
    row, samples = rows[np.nan_to_num(columns["score"]).argmax()].copy(), 1 + columns["folded"]
    row[names.index("folded")] = samples.sum() - 1
    if "size" in columns:
        columns["cost"] = hourly_impact(columns["cost"], columns["size"], columns["harm"])
        row[names.index("size")] = 1
    for name in columns.keys() & ADDED_UP:
        if not np.isnan(columns[name]).all():
            row[names.index(name)] = np.nansum(columns[name] * samples) / samples.sum()
    return np.asarray(row)

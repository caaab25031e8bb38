"""What the classifier sees of an anomaly: a snapshot at each sample, from that sample and earlier ones."""

import numpy as np

from kpiloop.domain.arrays import Flags, Floats, Ints, kernel
from kpiloop.domain.traces import Traces

# In the series' own units, so not comparable between series.
RAW = ("observed", "expected", "spread", "harm", "cost", "size", "failures")


def evidence(traces: Traces) -> tuple[str, ...]:
    """The columns that features are made from."""
    return tuple(name for name in traces.columns if name.partition(":")[0] not in (*RAW, "level"))


def snapshots(traces: Traces, columns: tuple[str, ...] | None = None) -> Floats:
    """float32, rows x features, all finite and of a like size. Pass `columns` to fix the layout."""
    columns = evidence(traces) if columns is None else columns
    given = np.column_stack([traces.column(name) for name in (*columns, "score")]).astype(np.float32)
    squashed = np.arcsinh(np.clip(np.nan_to_num(given), -1e4, 1e4))
    return _accumulate(squashed, traces.offsets.astype(np.int64))


def running_peak(traces: Traces, values: Floats | Flags) -> Floats:
    """For each row, the greatest of its trace's values so far."""
    return _running_peak(values.astype(float), traces.offsets.astype(np.int64))


@kernel
def _running_peak(peaks: Floats, offsets: Ints) -> Floats:
    for trace in range(len(offsets) - 1):
        for row in range(offsets[trace] + 1, offsets[trace + 1]):
            peaks[row] = max(peaks[row], peaks[row - 1])
    return peaks


@kernel
def _accumulate(given: Floats, offsets: Ints) -> Floats:
    width = given.shape[1] - 1
    out = np.empty((len(given), 2 * width + 3), np.float32)
    for trace in range(len(offsets) - 1):
        first, total, top = offsets[trace], 0.0, 0.0
        for row in range(first, offsets[trace + 1]):
            for at in range(width):
                value = given[row, at]
                peak = value if row == first else out[row - 1, width + at]
                out[row, at] = value
                out[row, width + at] = value if abs(value) > abs(peak) else peak
            score = given[row, width]
            total, top = total + score, max(top, score)
            out[row, -3] = np.log(row - first + 1)
            out[row, -2] = total / (row - first + 1)
            out[row, -1] = top - score
    return out

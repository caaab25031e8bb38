"""Small hand-built instances and examples."""

from itertools import count

import numpy as np

from kpiloop.domain.time import SECOND
from kpiloop.domain.traces import ALARM, CANDIDATE, Series, Traces
from kpiloop.domain.verdicts import Example, Instance

_ids = count(1)


def _trace(series, columns, score):
    length = max(np.size(values) for values in columns.values())
    columns = {"score": score, "level": np.where(np.asarray(score) > 1, ALARM, CANDIDATE), **columns}
    rows = np.column_stack([np.broadcast_to(values, length) for values in columns.values()])
    return Traces(
        [series], np.array([0, length]), np.arange(length) * SECOND, tuple(columns), rows.astype("f4")
    )


def kpi_instance(observed=(5, 5, 5), score=2.0, variable="drops", entity="A1", expected=0.0, spread=1.0):
    columns = {"observed": observed, "expected": expected, "spread": spread}
    return Instance(next(_ids), _trace(Series(entity, variable), columns, score), (bool(np.max(score) > 1),))


def telemetry_instance(score=2.0, entity="drone", **observed):
    """Each variable is expected at 0, give or take 1."""
    squares = {name: np.square(np.nan_to_num(values)) + 1e-9 for name, values in observed.items()}
    columns = {}
    for name, values in observed.items():
        columns |= {f"observed:{name}": values, f"expected:{name}": 0, f"spread:{name}": 1}
        columns[f"share:{name}"] = squares[name] / sum(squares.values())
    return Instance(next(_ids), _trace(Series(entity, ""), columns, score), (bool(np.max(score) > 1),))


def example(instance, significant=True, **rest):
    return Example(next(_ids), "confirmed" if significant else "dismissed", 0, instance, **rest)

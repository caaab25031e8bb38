"""Array types, and the one way in which per-sample kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile once, keep on disk, and release the GIL so that shards run on all cores."""
    from numba import njit  # slow to import, and only kernels need it

    # Of fast math, only fused multiply-add: NaN must stay the missing value.
    compiled = njit(cache=True, nogil=True, error_model="numpy", forceinline=True, fastmath={"contract"})
    return cast(Function, compiled(function))


def runs_of(flags: Flags) -> tuple[Ints, Ints, Ints]:
    """Each run of true flags along the rows: its row, its first column, and the column just past it."""
    some = np.flatnonzero(flags.any(axis=1))
    rows, edges = np.nonzero(np.diff(flags[some], prepend=False, append=False))
    return some[rows[::2]], edges[::2], edges[1::2]

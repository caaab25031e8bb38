"""Array types, and the one way in which per-sample kernels are compiled."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from stat import S_IFDIR
from tempfile import gettempdir
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Records = NDArray[Any]  # of a `record_type`

Function = TypeVar("Function", bound=Callable[..., Any])
# Of fast math, only fused multiply-add: NaN must stay the missing value.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "forceinline": True, "fastmath": {"contract"}}


def record_type(*names: str, dtype: type = np.float32) -> Any:
    """Named fields, through which a plain array's last axis can be viewed."""
    return np.dtype([(name, dtype) for name in names])


def as_records(array: NDArray[Any], kind: Any) -> Records:
    """A view in which the last axis is one record."""
    return np.asarray(array.view(kind)[..., 0])


def kernel(function: Function) -> Function:
    """Compile once, keep on disk, and release the GIL so that shards run on all cores."""
    from numba import config, njit  # slow to import, and only kernels need it

    from kpiloop.domain.kernel_cache import KernelCache

    compiled = njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(function)
    try:
        compiled._cache = KernelCache(function)
    except RuntimeError:  # Numba can write neither beside the source nor in the home folder
        with suppress(RuntimeError, OSError):
            config.CACHE_DIR = str(_private_folder())
            compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A part of a kernel, which only kernels can call. That compiles sooner than a kernel of its own."""
    from numba import njit

    return cast(Function, njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function))


def _private_folder() -> Path:
    """The cache holds code, so nobody else may be able to write there."""
    folder = Path(gettempdir(), f"kpiloop-compiled-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.getuid() or found.st_mode != S_IFDIR | 0o700:
        raise PermissionError(folder)
    return folder


def runs_of(flags: Flags) -> tuple[Ints, Ints, Ints]:
    """Each run of true flags along the rows: its row, its first column, and the column just past it."""
    some = np.flatnonzero(flags.any(axis=1))
    rows, edges = np.nonzero(np.diff(flags[some], prepend=False, append=False))
    return some[rows[::2]], edges[::2], edges[1::2]

"""Numba's cache of compiled kernels, made quicker to load and safe to keep over an upgrade or a crash.

It overrides private methods, so pyproject.toml allows only the versions of Numba that it is known to suit.
"""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from types import CodeType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own first imports all that it can compile, and SciPy, which takes longer than scoring a
        small file. Machine code needs only Numba's runtime. The compiler imports the rest when it runs."""
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except Exception:  # it is damaged, or names a type that an upgrade has removed
            try:
                self.flush()
            except OSError:
                self.disable()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs only time
            super().save_overload(sig, data)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        """Numba notices a change to the kernel's own file, but not to what it imports."""
        used = _compiled_in(self._py_func.__code__, self._py_func.__globals__)
        return super()._index_key(sig, codegen), sha256(repr([*used]).encode()).hexdigest()


def _compiled_in(code: CodeType, names: dict[str, Any]) -> Iterator[object]:
    """The code and the constants of a function, and of those that it calls."""
    yield code.co_code, code.co_names
    for value in (*code.co_consts, *map(names.get, code.co_names)):
        if isinstance(value, CodeType):
            yield from _compiled_in(value, names)
        elif called := getattr(value, "py_func", None):
            yield from _compiled_in(called.__code__, called.__globals__)
        elif isinstance(value, int | float | str | tuple | np.generic | np.ndarray | np.dtype):
            yield value

"""Loading a compiled kernel without Numba's compiler."""

from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's own first imports all that it can compile, and SciPy, which takes longer than scoring a
    small file. Machine code needs only Numba's runtime. The compiler imports the rest when it runs."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            try:
                return self._load_overload(sig, target_context)
            except (ImportError, AttributeError):  # it outlived an upgrade, and names a type that is gone
                self.flush()
        return None

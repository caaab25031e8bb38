"""The bounded sample of its own past that a telemetry stream is trained on, again and again."""

from dataclasses import dataclass

import numpy as np

from kpiloop.detectors.contract import State
from kpiloop.domain.arrays import Flags, Floats, Ints

MAX_VECTORS = 4096


def sampled(ages: Ints, stride: int) -> Flags:
    """One age in each stride. Not the same one in each, which would always or never see a periodic job."""
    stretch, offset = np.divmod(ages, stride)
    # Squares modulo a prime are scattered enough, and need no state.
    chosen: Flags = offset == ((stretch % 4099) ** 2 * 2531 + stretch) % 4099 * stride // 4099
    return chosen


@dataclass(frozen=True)
class Archive:
    """A ring of vectors. Ages and spans are in steps, and an entity's first sample has the age 0."""

    span: int
    wait: int  # before an unusual vector may be trained on: a fault passes, and a new normal stays

    @property
    def stride(self) -> int:
        return -(-self.span // MAX_VECTORS)

    def fresh(self, columns: int) -> State:
        """`usable_from` is the age from which each vector may be trained on: infinite where there is none."""
        slots = -(-self.span // self.stride)
        return {"archive": np.zeros((slots, columns), np.float32), "usable_from": np.full(slots, np.inf)}

    def add(self, own: State, ages: Ints, vectors: Floats, unusual: Flags) -> None:
        """Each takes the place of the vector from one span earlier. An archive with no slots keeps none."""
        if len(own["usable_from"]):
            slots = ages // self.stride % len(own["usable_from"])
            own["archive"][slots], own["usable_from"][slots] = vectors, ages + self.wait * unusual

    def release(self, own: State) -> None:
        """Let the vectors that wait be trained on."""
        own["usable_from"][np.isfinite(own["usable_from"])] = 0

    def training_vectors(self, own: State) -> Floats:
        vectors: Floats = own["archive"][own["usable_from"] <= own["age"]]
        return vectors

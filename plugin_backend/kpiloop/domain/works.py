"""Planned works: maintenance windows whose samples count as missing, so they neither alert nor teach."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kpiloop.domain.arrays import Flags
from kpiloop.domain.grid import Entity


@dataclass(frozen=True)
class Works:
    tags: Mapping[str, str]  # none means every entity
    start: int
    end: int
    note: str = ""
    author: str = ""
    id: int | None = None

    def cover(self, entity: Entity) -> bool:
        return all(entity.tags.get(key) == value for key, value in self.tags.items())


def under_works(planned: Iterable[Works], entities: Sequence[Entity], times: ArrayLike, step: int) -> Flags:
    """Whether works touch the period that starts at each time.

    `times` is one row for all the entities or a row for each, and the answer is entities x times.
    """
    starts = np.atleast_2d(times)
    under = np.zeros((len(entities), starts.shape[1]), bool)
    for works in planned:
        during = (works.start < starts + step) & (starts < works.end)
        if during.any():
            under |= during & np.array([works.cover(entity) for entity in entities], bool)[:, None]
    return under

"""Planned works: maintenance windows whose samples count as missing, so they neither alert nor teach."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat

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
    variable: str = ""  # none means every variable

    def cover(self, entity: Entity, variable: str = "") -> bool:
        tagged = all(entity.tags.get(key) == value for key, value in self.tags.items())
        return tagged and self.variable in ("", variable)


def under_works(
    planned: Iterable[Works],
    entities: Sequence[Entity],
    times: ArrayLike,
    step: int,
    variables: Sequence[str] = (),
) -> Flags:
    """Whether works touch the period that starts at each time.

    `times` is one row for all the entities or a row for each, and the answer is entities x times.
    With a variable for each entity, works on that variable count too.
    """
    starts = np.atleast_2d(times)
    under = np.zeros((len(entities), starts.shape[1]), bool)
    for works in planned:
        during = (works.start < starts + step) & (starts < works.end)
        if during.any():
            covered = list(map(works.cover, entities, variables or repeat("")))
            under |= during & np.array(covered, bool)[:, None]
    return under

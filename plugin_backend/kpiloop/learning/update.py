"""Interface I: verdicts in, a new model out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from kpiloop.domain.monitor import Learning
from kpiloop.domain.traces import Traces
from kpiloop.domain.verdicts import Lesson
from kpiloop.learning.model import Model


@dataclass(frozen=True)
class Proposal:
    model: Model
    outcome: Literal["adopted", "unproven", "rejected"]
    why: str


def update(
    current: Model, lessons: Sequence[Lesson], since: int, unreviewed: Traces, settings: Learning
) -> Proposal:
    """Lessons come oldest first; those whose verdict is above `since` are new to this update.

    `unreviewed` is a bounded sample of recent anomalies without a verdict, alerted or not.
    """
    return Proposal(current, "rejected", "The verdicts call for no change.")

"""What to ask next."""

from collections.abc import Sequence

from kpiloop.domain.monitor import Learning
from kpiloop.domain.verdicts import Case, Lesson, Question
from kpiloop.learning.model import Model


def ask(
    model: Model, shortlist: Sequence[Case], lessons: Sequence[Lesson], settings: Learning, count: int
) -> list[Question]:
    """Up to `count` questions, best first. Lessons come oldest first, and include the verdict just given."""
    strongest = sorted(shortlist, key=lambda case: -case.traces.column("score").max())
    return [
        Question(case.incident, "mlp", "It is the strongest without a verdict.") for case in strongest[:count]
    ]

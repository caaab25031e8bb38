"""What to ask next. The examples say where the questioning stands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from hashlib import blake2b
from itertools import islice

import numpy as np

from kpiloop.domain.arrays import Flags, Floats, Ints
from kpiloop.domain.monitor import Learning
from kpiloop.domain.verdicts import Example, Instance, Question
from kpiloop.learning.active.bootstrap import first_questions
from kpiloop.learning.active.similar import signature
from kpiloop.learning.active.strategies import CHECKS, FLOW, WHY, crossed, following, ranked
from kpiloop.learning.classifier.features import signals, squashed
from kpiloop.learning.classifier.linear import Linear
from kpiloop.learning.model import Model
from kpiloop.learning.rationales.cues import cues, greatest, shown_by

SPOT_CHECK = "spot_check"
SPOT_CHECK_WHY = "It did not alert. It was picked at random, to check that no real problem is hidden."
SPOT_CHECK_EVERY = 10  # questions
ONE_SIDED = 5  # questions in a row on one side of the alert threshold, at most


def ask(
    model: Model, shortlist: Sequence[Instance], examples: Sequence[Example], settings: Learning, count: int
) -> list[Question]:
    """Up to `count` questions, best first. Examples come oldest first, and include the verdict just given."""
    if not shortlist or count <= 0:
        return []
    labelled = [example for example in examples if not example.reason]
    draws = np.array([_draw(settings.seed, instance.incident) for instance in shortlist])
    questions: list[Question] = []
    if (missing := settings.bootstrap_size - len(labelled)) > 0:
        # Loaded towards the likelier ones: real problems are rare, and the SVM needs a few.
        loaded = -np.log1p(-draws) / (_probabilities(model, shortlist) + 0.001)
        first = first_questions(
            shortlist, [example.instance for example in examples], settings.bootstrap, loaded
        )
        questions += islice(first, min(missing, count))
    if len(questions) < count:
        taken = {question.incident for question in questions}
        free = np.array([instance.incident not in taken for instance in shortlist])
        later = _later_questions(model, shortlist, examples, settings.strategy, draws, free)
        questions += islice(later, count - len(questions))
    return questions


@dataclass(frozen=True)
class Table:
    """The features of some examples and of some instances to judge, rationale features included."""

    labelled: Floats
    significant: Flags
    instances: Floats

    @classmethod
    def of(cls, examples: Sequence[Example], instances: Sequence[Instance]) -> "Table":
        columns = signals(instances[0].traces)
        every = [*(example.instance for example in examples), *instances]
        described = [one.cached("description", columns, partial(_described, one, columns)) for one in every]
        rows = np.column_stack([described, shown_by(cues(examples), every)])
        significant = np.array([example.significant for example in examples], bool)
        return cls(rows[: len(examples)], significant, rows[len(examples) :])

    def margins(self, examples: int | None = None) -> Floats | None:
        """By an SVM trained on the first so many examples, if they hold both classes."""
        significant = self.significant[:examples]
        if significant.all() or not significant.any():
            return None
        training, waiting = (
            {str(at): column for at, column in enumerate(rows.T)}
            for rows in (self.labelled[:examples], self.instances)
        )
        return Linear.svm(training, significant).margin(waiting)


def _later_questions(
    model: Model,
    shortlist: Sequence[Instance],
    examples: Sequence[Example],
    strategy: str,
    draws: Floats,
    free: Flags,
) -> Iterator[Question]:
    """Each question after the first supposes that the expert agrees with the classifier until then."""
    labelled = [example for example in examples if not example.reason]
    table = Table.of(labelled, shortlist)
    margins = table.margins()
    flipped: Ints = np.empty(0, np.int64)
    last = next((example for example in reversed(labelled) if example.asked in FLOW), None)
    choices = following(last.asked, last.significant) if last else following("", False)
    if margins is None:
        margins = _probabilities(model, shortlist) - 0.5
    elif strategy == "dynamic" and choices[0] in CHECKS:
        flipped = _flipped(table, labelled, margins)

    alerted = np.array([any(instance.alerted) for instance in shortlist])
    answered = [example for example in examples if example.asked]
    asked = [example.asked for example in answered]
    sides = [any(example.instance.alerted) for example in answered[-ONE_SIDED:]]
    while free.any():
        recent, held = asked[1 - SPOT_CHECK_EVERY :], np.flatnonzero(free & ~alerted)
        if len(recent) == SPOT_CHECK_EVERY - 1 and SPOT_CHECK not in recent and len(held):
            chosen, index = SPOT_CHECK, int(held[draws[held].argmin()])
        else:
            allowed = free
            if sides[-ONE_SIDED:] in ([True] * ONE_SIDED, [False] * ONE_SIDED):
                other = free & (alerted != sides[-1])
                allowed = other if other.any() else free
            for chosen in choices if strategy == "dynamic" else (strategy, "lln"):
                order = ranked(chosen, margins, flipped, draws)
                if len(order := order[allowed[order]]):
                    break
            index = int(order[0])
            choices, flipped = following(chosen, bool(margins[index] > 0)), flipped[:0]
        yield Question(shortlist[index].incident, chosen, WHY.get(chosen, SPOT_CHECK_WHY))
        free[index] = False
        asked.append(chosen)
        sides.append(bool(alerted[index]))


def _described(instance: Instance, columns: tuple[str, ...]) -> Floats:
    """The peak of each signal, and for telemetry what each variable contributed in each direction."""
    variables = [name.removeprefix("share:") for name in columns if name.startswith("share:")]
    own, lead = signature(instance), instance.traces[0]
    shares = [own.shares.get((name, way), 0) for name in variables for way in ("falls", "rises")]
    names = [name for name in ("score", *columns) if not name.startswith("share:")]
    peaks = np.fmax.reduce(squashed(np.array([lead.column(name) for name in names])), axis=1)
    return np.concatenate([peaks, own.shape[1:2], [own.rising], np.sqrt(shares)])


def _flipped(table: Table, labelled: Sequence[Example], margins: Floats) -> Ints:
    """What the answer that began the present checks moved across the boundary, and is still across."""
    begun = [
        at for at, example in enumerate(labelled) if example.asked in FLOW and example.asked not in CHECKS
    ]
    before = table.margins(begun[-1]) if begun else None
    return crossed(margins if before is None else before, margins)


def _probabilities(model: Model, instances: Sequence[Instance]) -> Floats:
    """The model's greatest probability in each instance."""
    return greatest(instances, lambda traces: model.judge(traces).probability).astype(float)


@lru_cache(1024)
def _draw(seed: int, incident: int) -> float:
    """A random draw that stays with its incident, so that the queue does not reshuffle between calls."""
    return int.from_bytes(blake2b(b"%d %d" % (seed, incident), digest_size=6).digest()) / 2**48

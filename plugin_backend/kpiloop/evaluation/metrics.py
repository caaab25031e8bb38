"""How good alerts are, sample by sample, with no point adjustment."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from statistics import median

from kpiloop.domain.arrays import Flags, runs_of


def runs(flags: Flags) -> list[tuple[int, int]]:
    """Each run of true samples, as its first index and the index after its last."""
    _, firsts, lasts = runs_of(flags[None])
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _harmonic(one: float, other: float) -> float:
    return _ratio(2 * one * other, one + other)


@dataclass(frozen=True)
class Quality:
    """An event is a run of labelled samples. A false alarm is a run of alerted ones that touches none."""

    true_positives: int = 0
    false_positives: int = 0
    false_negatives: int = 0
    true_negatives: int = 0
    events: int = 0
    false_alarms: int = 0
    delays: tuple[int, ...] = ()  # in samples, for each event that was found

    @staticmethod
    def of(alerts: Flags, labels: Flags) -> "Quality":
        """Of one entity's samples in order, the missing ones left out."""
        events = runs(labels)
        return Quality(
            int((alerts & labels).sum()),
            int((alerts & ~labels).sum()),
            int((~alerts & labels).sum()),
            int((~alerts & ~labels).sum()),
            len(events),
            sum(not labels[first:last].any() for first, last in runs(alerts)),
            tuple(int(alerts[first:last].argmax()) for first, last in events if alerts[first:last].any()),
        )

    @staticmethod
    def total(parts: Iterable["Quality"]) -> "Quality":
        columns = list(zip(*map(astuple, parts), strict=True))
        return Quality(
            *(sum(column, start) for column, start in zip(columns, astuple(Quality()), strict=False))
        )

    @property
    def samples(self) -> int:
        return self.true_positives + self.false_positives + self.false_negatives + self.true_negatives

    @property
    def accuracy(self) -> float:
        return _ratio(self.true_positives + self.true_negatives, self.samples)

    @property
    def error_rate(self) -> float:
        return _ratio(self.false_positives + self.false_negatives, self.samples)

    @property
    def false_positive_rate(self) -> float:
        return _ratio(self.false_positives, self.false_positives + self.true_negatives)

    @property
    def precision(self) -> float:
        return _ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float:
        return _ratio(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def sample_f1(self) -> float:
        return _harmonic(self.precision, self.recall)

    @property
    def event_recall(self) -> float:
        return _ratio(len(self.delays), self.events)

    @property
    def composite_f1(self) -> float:
        return _harmonic(self.precision, self.event_recall)

    @property
    def event_precision(self) -> float:
        """The last factor keeps an alert that is always on at zero."""
        found = len(self.delays)
        return _ratio(found, found + self.false_alarms) * (1 - self.false_positive_rate)

    @property
    def event_f1(self) -> float:
        return _harmonic(self.event_precision, self.event_recall)

    @property
    def median_delay(self) -> float | None:
        return median(self.delays) if self.delays else None

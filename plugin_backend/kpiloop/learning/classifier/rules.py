"""How far verdicts on a pattern reach. One that is dismissed three times stops alerting."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from kpiloop.domain.arrays import Flags, Floats
from kpiloop.learning.classifier.features import Features, Pattern
from kpiloop.learning.classifier.training import Observation

DISMISSALS = 3  # and as many entities, for a rule on every entity
ALIKE = 1.5  # a verdict speaks for scores up to this many times its own, or down to its inverse
LONGER = 2  # a dismissal speaks for harm that lasts up to this many times its own
SEVERAL = 2  # entities on which the detector erred, before the classifier may overrule it on others


class Correction(NamedTuple):
    """The detector's misses of one pattern, or its false alarms."""

    pattern: Pattern
    missed: bool
    score: float  # of the weakest miss, or of the strongest false alarm
    verdicts: tuple[int, ...]


def corrections(mistakes: Iterable[Observation]) -> tuple[Correction, ...]:
    """On each entity, and on every entity once they span several."""
    grouped: dict[tuple[Pattern, bool], list[Observation]] = {}
    for one in mistakes:
        grouped.setdefault((one.pattern, one.significant), []).append(one)
    spans = Counter((pattern.widest, missed) for pattern, missed in grouped)
    for (pattern, missed), own in list(grouped.items()):
        if pattern.widest != pattern and spans[pattern.widest, missed] >= SEVERAL:
            grouped.setdefault((pattern.widest, missed), []).extend(own)
    return tuple(
        Correction(
            pattern,
            missed,
            round((min if missed else max)(one.score for one in own), 4),
            tuple(sorted({one.verdict for one in own})),
        )
        for (pattern, missed), own in sorted(grouped.items())
    )


class Rule(NamedTuple):
    pattern: Pattern
    score: float  # up to which alarms are held back
    verdicts: tuple[int, ...]


def rules(observations: Sequence[Observation]) -> tuple[Rule, ...]:
    """Observations come oldest first. A rule for one entity comes before one for every entity."""
    grouped: dict[Pattern, list[Observation]] = {}
    for one in observations:
        for pattern in {one.pattern, one.pattern.widest}:
            grouped.setdefault(pattern, []).append(one)
    found = (_rule(pattern, grouped[pattern]) for pattern in sorted(grouped, reverse=True))
    return tuple(rule for rule in found if rule)


def _rule(pattern: Pattern, observations: Sequence[Observation]) -> Rule | None:
    """A dismissal counts unless an anomaly that was no stronger was confirmed: since then on one entity,
    or at any time for a rule on every entity."""
    dismissed, weakest = [], inf
    if not pattern.entity:
        weakest = min((one.score for one in observations if one.significant), default=inf)
    for one in reversed(observations):
        if one.significant:
            weakest = min(weakest, one.score)
        elif one.score < weakest:
            dismissed.append(one)
    verdicts, entities = {one.verdict for one in dismissed}, {one.pattern.entity for one in dismissed}
    if len(verdicts) < DISMISSALS or (not pattern.entity and len(entities) < DISMISSALS):
        return None
    top = max(one.score for one in dismissed)
    above = min((one.score for one in observations if one.significant and one.score > top), default=inf)
    return Rule(pattern, round(min(top * ALIKE, sqrt(top * above)), 4), tuple(sorted(verdicts)))


def suppressed(rules: Sequence[Rule], features: Features) -> Flags:
    """The rows that a rule holds back."""
    return np.asarray(features.score <= _highest({rule.pattern: rule.score for rule in rules}, features))


def dismissed_harm(observations: Sequence[Observation]) -> tuple[tuple[Pattern, float], ...]:
    """For each pattern, the longest harm that was dismissed: on each entity, and on every entity once
    that was so on several."""
    longest: dict[Pattern, float] = {}
    for one in observations:
        if one.harm and not one.significant:
            longest[one.pattern] = max(longest.get(one.pattern, 0), one.harm)
    spans: dict[Pattern, list[float]] = {}
    for pattern, harm in longest.items():
        spans.setdefault(pattern.widest, []).append(harm)
    longest |= {pattern: sorted(own)[-SEVERAL] for pattern, own in spans.items() if len(own) >= SEVERAL}
    return tuple(sorted(longest.items()))


def outlasts(dismissed: Sequence[tuple[Pattern, float]], features: Features) -> Flags:
    """The rows whose harm has lasted far longer than any that was dismissed."""
    return np.asarray(features.harm > LONGER * np.maximum(_highest(dict(dismissed), features), 1))


def _highest(limits: Mapping[Pattern, float], features: Features) -> Floats:
    """For each row, the limit of its pattern, on its own entity or on every one."""
    patterns, position = features.patterns
    return np.array([max(limits.get(one, 0), limits.get(one.widest, 0)) for one in patterns])[position]

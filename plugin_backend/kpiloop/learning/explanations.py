"""In words: why an anomaly alerts or not, and what the verdicts have taught."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kpiloop.domain.traces import Traces
from kpiloop.domain.words import counted
from kpiloop.learning.classifier.default import Classifier, groups_of
from kpiloop.learning.classifier.features import Features, Pattern
from kpiloop.learning.classifier.rules import Rule, suppressed
from kpiloop.learning.classifier.training import Observation
from kpiloop.learning.model import Model, VariableModel
from kpiloop.learning.rationales.cues import Cue, shown

NOTICEABLE = 0.4  # in log odds: about a tenth of the threshold


class Learnt(NamedTuple):
    text: str
    entity: str  # empty for every entity
    variable: str
    verdicts: Sequence[int]  # undoing these takes it back


def explain(model: Model, trace: Traces) -> str:
    """For one trace. It cites only rules that apply to it, and rationales that it shows."""
    own, features = model.of(trace.series[0].variable), Features(trace)
    peak, low = features.score.max(), model.low(trace.series[0].variable)
    facts = (
        f"Its score of {peak:.3g} is {'above' if peak >= low else 'below'} the alert threshold of {low:.3g}."
    )
    judgement, alarm = model.judge(trace), bool(features.alarm.any())
    alerts = bool(judgement.alert.any())
    if alerts == alarm:
        if alerts == (peak >= low):
            return facts
        return (
            f"{facts} It alerts because of its impact."
            if alerts
            else f"{facts} It was too short or too small to alert."
        )
    for rule in own.rules:
        if (suppressed([rule], features) & features.alarm).any():
            dismissals = counted(len(rule.verdicts), "dismissal")
            return f"{facts} It is held back: {dismissals} said that {rule.pattern} like this are harmless."
    assert own.classifier
    chance = min(max(judgement.probability.max(), 0.01), 0.99)
    outcome = (
        "It alerts, because similar anomalies were confirmed"
        if alerts
        else "It is held back, because similar alerts were dismissed"
    )
    cited = [
        f' It shows "{cue}", which was given as a reason to {"confirm" if alerts else "dismiss"}.'
        for cue, degree in zip(own.classifier.cues, shown(own.classifier.cues, trace)[-1], strict=True)
        if degree > 0.5
        and _weight(own.classifier, cue) * (1 if alerts else -1) > 0
        and cue.significant == alerts
    ]
    return f"{facts} {outcome} ({chance:.0%} chance that it is real).{''.join(cited[:1])}"


def learnt(model: Model) -> list[Learnt]:
    """The latest first."""
    found = [one for variable, own in model.variables.items() for one in _of_variable(variable, own)]
    return sorted(found, key=lambda one: -max(one.verdicts))


def _of_variable(variable: str, own: VariableModel) -> Iterator[Learnt]:
    of = f" of {variable}" if variable else ""
    if abs(own.factor - 1) >= 0.01:
        change = f"{abs(own.factor - 1):.0%} {'higher' if own.factor > 1 else 'lower'}"
        text = f"The thresholds{of} are {change}, after {counted(len(own.verdicts), 'verdict')}."
        yield Learnt(text, "", variable, own.verdicts)
    yield from map(_of_rule, own.rules)
    for entity, end in own.ends.items():
        text = (
            f"Alerts{of} at {entity} end once under {end.share:.0%} of the "
            f"deviation remains, after {counted(len(end.verdicts), 'verdict')} on when they ended."
        )
        yield Learnt(text, entity, variable, end.verdicts)
    if own.classifier and own.classifier.linear:
        yield from _of_classifier(own.classifier, {rule.pattern for rule in own.rules})
        for cue in own.classifier.cues:
            if abs(weight := _weight(own.classifier, cue)) > NOTICEABLE and cue.significant == (weight > 0):
                text = f'{"More sensitive to" if weight > 0 else "Quieter on"} anomalies that show "{cue}"'
                yield Learnt(
                    f"{text}, after {counted(len(cue.verdicts), 'rationale')}.",
                    "",
                    cue.clauses[0].variable,
                    cue.verdicts,
                )


def _of_rule(rule: Rule) -> Learnt:
    text = (
        f"No alerts on {_where(rule.pattern)} up to a score of {rule.score:.3g}, "
        f"after {counted(len(rule.verdicts), 'dismissal')}. Stronger ones still alert."
    )
    return Learnt(text, rule.pattern.entity, rule.pattern.variable, rule.verdicts)


def _of_classifier(classifier: Classifier, ruled: set[Pattern]) -> Iterator[Learnt]:
    """Each pattern whose terms move it noticeably, with the verdicts that corrected the detector that way."""
    assert classifier.linear
    corrections: dict[tuple[Pattern, bool], list[Observation]] = {}
    for one in classifier.corrections:
        for pattern in {one.pattern, one.pattern.widest} - ruled:
            corrections.setdefault((pattern, one.significant), []).append(one)
    for (pattern, significant), own in sorted(corrections.items()):
        groups = groups_of(pattern) if pattern.entity else groups_of(pattern)[:1]
        shift = classifier.linear.bias + sum(classifier.linear.effects.get(name, 0) for name in groups)
        verdicts = sorted({one.verdict for one in own})
        if (shift if significant else -shift) > NOTICEABLE:
            change = "More sensitive to" if significant else "Quieter on"
            after = counted(len(verdicts), "missed incident" if significant else "dismissal")
            yield Learnt(
                f"{change} {_where(pattern)}, after {after}.", pattern.entity, pattern.variable, verdicts
            )


def _where(pattern: Pattern) -> str:
    return str(pattern) if pattern.entity else f"{pattern} everywhere"


def _weight(classifier: Classifier, cue: Cue) -> float:
    """What showing it in full adds to the log odds."""
    _, scale, weight = classifier.linear.coefficients[f"cue:{cue}"] if classifier.linear else (0, 1, 0)
    return weight / scale

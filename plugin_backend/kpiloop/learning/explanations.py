"""In words: why an anomaly alerts or not, and what the verdicts have taught."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from kpiloop.domain.traces import BREACH, HARMLESS, Traces
from kpiloop.domain.words import counted
from kpiloop.learning.classifier.default import Classifier, groups_of
from kpiloop.learning.classifier.features import Features, Pattern
from kpiloop.learning.classifier.rules import Rule, suppressed
from kpiloop.learning.model import Judgement, Model, VariableModel
from kpiloop.learning.rationales.cues import Cue, shown
from kpiloop.learning.thresholds import STEP, Shift

NOTICEABLE = 0.4  # in log odds: about a tenth of the threshold


class Learnt(NamedTuple):
    text: str
    entity: str  # empty for every entity
    variable: str
    verdicts: Sequence[int]  # undoing these takes it back


def explain(model: Model, trace: Traces, alerted: bool) -> str:
    """For one trace. It cites only rules that apply to it, and rationales that it shows."""
    features, harm, low = Features(trace), trace.column("harm"), model.low(trace.series[0].variable)
    peak, judgement = features.score.max(), model.judge(trace)
    facts = (
        f"Its score of {peak:.3g} is {'above' if peak >= low else 'below'} the alert threshold of {low:.3g}."
    )
    alerts, alarm = bool(judgement.alert.any()), bool((features.alarm & (harm != HARMLESS)).any())
    if (harm == BREACH).any():
        return "It is past a hard limit, so it alerts whatever was learnt."
    if alerts != alarm:
        outcome = "alerts" if alerts else "is held back"
        who = "It" if alerts == alerted else "Now one like it"
        return f"{facts} {who} {outcome}, {_because(model, features, judgement)}"
    if alerts != alerted:
        return f"{facts} It {'alerted' if alerted else 'was held back'} under an earlier model version."
    if alerts == (peak >= low):
        return facts
    if alerts:
        return f"{facts} It alerts because of its impact, or the threshold was lower then."
    return f"{facts} It was too short or too small to alert, or the threshold was higher then."


def _because(model: Model, features: Features, judgement: Judgement) -> str:
    """Why what was learnt overrules the detector."""
    own, alerts = model.of(features.traces.series[0].variable), bool(judgement.alert.any())
    for rule in own.rules if not alerts else ():
        if (suppressed([rule], features) & features.alarm).any():
            dismissals = counted(len(rule.verdicts), "dismissal")
            return f"because {dismissals} said that such {rule.pattern} are harmless."
    if not own.classifier:
        return "because its deviation had faded."
    chance = min(max(judgement.probability.max(), 0.01), 0.99)
    similar = "anomalies were confirmed" if alerts else "alerts were dismissed"
    cited = (
        f' It shows "{cue}", which was given as a reason to {"confirm" if alerts else "dismiss"}.'
        for cue, degree in zip(
            own.classifier.cues, shown(own.classifier.cues, features.traces)[-1], strict=True
        )
        if degree > 0.5 and cue.significant == alerts == (_weight(own.classifier, cue) > 0)
    )
    return f"because similar {similar} ({chance:.0%} chance that it is real).{next(cited, '')}"


def learnt(model: Model) -> list[Learnt]:
    """The latest first."""
    found = [one for variable, own in model.variables.items() for one in _of_variable(variable, own)]
    found += _of_shift(model.shift, "")
    return sorted(found, key=lambda one: -max(one.verdicts))


def _of_variable(variable: str, own: VariableModel) -> Iterator[Learnt]:
    yield from map(_of_rule, own.rules)
    of = f" of {variable}" if variable else ""
    yield from _of_shift(own.shift, variable)
    for entity, end in own.ends.items():
        text = (
            f"Alerts{of} at {entity} end once under {end.share:.0%} of the "
            f"deviation remains, after {counted(len(end.verdicts), 'verdict')} on when they ended."
        )
        yield Learnt(text, entity, variable, end.verdicts)
    if own.classifier:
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


def _of_shift(shift: Shift, variable: str) -> Iterator[Learnt]:
    factor, verdicts = shift
    if abs(factor - 1) >= STEP / 2 and verdicts:
        which = f"The thresholds of {variable}" if variable else "All thresholds"
        change = f"{abs(factor - 1):.0%} {'higher' if factor > 1 else 'lower'}"
        after = counted(len(verdicts), "false alarm" if factor > 1 else "missed incident")
        yield Learnt(f"{which} are {change}, after {after}.", "", variable, verdicts)


def _of_rule(rule: Rule) -> Learnt:
    text = (
        f"No alerts on {_where(rule.pattern)} up to a score of {rule.score:.3g}, "
        f"after {counted(len(rule.verdicts), 'dismissal')}. "
        "Stronger ones still alert, as does harm that lasts far longer."
    )
    return Learnt(text, rule.pattern.entity, rule.pattern.variable, rule.verdicts)


def _of_classifier(classifier: Classifier, ruled: set[Pattern]) -> Iterator[Learnt]:
    """Each pattern whose terms move it noticeably, with the verdicts that corrected the detector that way.
    The SVM has no such terms, and holds back what resembles the dismissed."""
    for pattern, missed, _, verdicts in classifier.corrections:
        groups = groups_of(pattern) if pattern.entity else groups_of(pattern)[:1]
        shift = -inf if classifier.svm else sum(classifier.linear.effects.get(name, 0) for name in groups)
        if (shift if missed else -shift) > NOTICEABLE and (
            missed or ruled.isdisjoint({pattern, pattern.widest})
        ):
            change = "More sensitive to" if missed else "Quieter on"
            after = counted(len(verdicts), "missed incident" if missed else "dismissal")
            text = f"{change} {_where(pattern)}, after {after}."
            yield Learnt(text, pattern.entity, pattern.variable, verdicts)


def _where(pattern: Pattern) -> str:
    return str(pattern) if pattern.entity else f"{pattern} everywhere"


def _weight(classifier: Classifier, cue: Cue) -> float:
    """What showing it in full adds to the log odds."""
    _, scale, weight = classifier.linear.coefficients[f"cue:{cue}"]
    return weight / scale

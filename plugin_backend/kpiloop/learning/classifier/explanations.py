"""What the verdicts had to do with an alert, in plain words."""

import numpy as np

from kpiloop.learning.classifier.default import Classifier
from kpiloop.learning.classifier.inputs import TraceFeatures
from kpiloop.learning.classifier.regression import Regression

# A detector's own signals go by their names.
FEATURES = {
    "score": "of this strength",
    "mean score": "of this strength",
    "age": "of this length",
    "fade": "that fade as this one does",
    "size": "of this size",
    "own size": "of this size",
    "peers": "shared by this many other entities",
    "siblings": "shared by this many other KPIs",
}


def reason(classifier: Classifier, data: TraceFeatures) -> str:
    """For one trace, at the sample that the classifier believes most."""
    probability = classifier.probability(data)
    alerted, row = bool(classifier.alert(data, probability).any()), int(probability.argmax())
    if (probability <= classifier.lines(data)).all() and classifier.novel(data).any():
        return "It alerts because it is strong, and unlike anything that was dismissed."
    outcome = "alerted" if alerted else "held back"
    if not isinstance(classifier.significance, Regression):
        if not classifier.significance or not data.alarm.any():
            return f"It is {outcome} by the detector alone."
        return f"It is {outcome}: it resembles the {'confirmed' if alerted else 'dismissed'} anomalies more."

    features, groups = classifier.significance.terms(classifier.inputs(data, np.array([row])))
    deviations, position = data.deviations
    entity, variable, rising = deviations[position[row]]
    movement = f"{'rises' if rising else 'falls'} of {variable}"
    likes = [f"anomalies of {variable}", movement, f"anomalies on {entity}", f"{movement} on {entity}"]
    # The series' own term compares the strong with the weak. Experts may have seen only one of the two.
    stronger = alerted == (data.height[row] > 0)
    slope = f"on {entity}, {'stronger' if stronger else 'weaker'} anomalies of {variable} count for more"
    likes += [slope]
    likes += [
        movement if name == "direction" else f"anomalies {_words(name.removeprefix('signal:'))}"
        for name in classifier.names()
    ]
    pulls = {"anomalies on this monitor": classifier.significance.bias}
    for like, term in zip(likes, [*groups[0], *features[0]], strict=True):
        pulls[like] = pulls.get(like, 0) + term
    like = max(pulls, key=lambda one: pulls[one] if alerted else -pulls[one])
    chance = f"It is {outcome}, with a {min(max(probability[row], 0.01), 0.99):.0%} chance of being confirmed"
    if (pulls[like] if alerted else -pulls[like]) < 0.2:
        return f"{chance}."
    if like == slope:
        return f"{chance}: by the verdicts {slope}."
    return f"{chance}: reviewers usually {'confirm' if alerted else 'dismiss'} {like}."


def _words(name: str) -> str:
    if name.startswith("share:"):
        return f"to which {name.removeprefix('share:')} contributes this much"
    if name.startswith("cue:"):
        return f'that look like this one on "{name.removeprefix("cue:")}"'
    return FEATURES.get(name, f'with this "{name}" signal')

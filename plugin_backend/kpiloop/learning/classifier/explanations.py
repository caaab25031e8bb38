"""What the verdicts had to do with an alert, in plain words."""

import numpy as np

from kpiloop.learning.classifier.default import Classifier
from kpiloop.learning.classifier.inputs import Sightings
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
    "cue": "that match the experts' rationales as far as this one does",
}


def reason(classifier: Classifier, seen: Sightings) -> str:
    """For one trace, at the sample that the classifier believes most."""
    belief = classifier.belief(seen)
    alerted, row = bool(classifier.alert(seen, belief).any()), int(belief.argmax())
    if (belief <= classifier.lines(seen)).all() and classifier.novel(seen).any():
        return "It is alerted because it is strong, and unlike anything that experts have dismissed."
    outcome = "alerted" if alerted else "held back"
    if not isinstance(classifier.significance, Regression):
        if not classifier.significance or not seen.alarm.any():
            return f"It is {outcome} on the detector's word."
        return f"It is {outcome}: it resembles the {'confirmed' if alerted else 'dismissed'} anomalies more."

    features, groups = classifier.significance.terms(classifier.inputs(seen, np.array([row])))
    subjects, position = seen.subjects
    entity, variable, rising = subjects[position[row]]
    movement = f"{'rises' if rising else 'falls'} of {variable}"
    likes = [f"anomalies of {variable}", movement, f"anomalies on {entity}", f"{movement} on {entity}"]
    # The series' own term compares the strong with the weak. Experts may have seen only one of the two.
    stronger = alerted == (seen.height[row] > 0)
    slope = f"on {entity}, {'stronger' if stronger else 'weaker'} anomalies of {variable} count for more"
    likes += [slope]
    likes += [movement if name == "direction" else f"anomalies {_words(name)}" for name in classifier.names()]
    pulls = {"anomalies on this monitor": classifier.significance.bias}
    for like, term in zip(likes, [*groups[0], *features[0]], strict=True):
        pulls[like] = pulls.get(like, 0) + term
    like = max(pulls, key=lambda one: pulls[one] if alerted else -pulls[one])
    chance = f"It is {outcome}, with a {min(max(belief[row], 0.01), 0.99):.0%} chance of being confirmed"
    if (pulls[like] if alerted else -pulls[like]) < 0.2:
        return f"{chance}."
    if like == slope:
        return f"{chance}: by the verdicts {slope}."
    return f"{chance}: experts have tended to {'confirm' if alerted else 'dismiss'} {like}."


def _words(name: str) -> str:
    if name.startswith("share:"):
        return f"to which {name.removeprefix('share:')} contributes this much"
    return FEATURES.get(name, f'with this "{name}" signal')

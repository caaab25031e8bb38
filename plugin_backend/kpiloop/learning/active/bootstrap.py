"""The first questions, before there is a classifier: a mix of kinds, found by DBSCAN as in the NASA paper."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from kpiloop.domain.arrays import Floats, Ints
from kpiloop.domain.verdicts import Instance, Question
from kpiloop.learning.active.similar import signature

OUTLIER = -1
SMALLEST_CLUSTER = 4
DENSE = 0.8  # the share of instances that count as lying in a dense region, which sets DBSCAN's radius


def first_questions(
    shortlist: Sequence[Instance], reviewed: Sequence[Instance], way: str, draws: Floats
) -> Iterator[Question]:
    """The whole shortlist, spread over the kinds that have the fewest verdicts.

    `way` is clusters, outliers or clusters_and_outliers. When its own kind runs out it takes the other.
    Within a kind, the lowest draw goes first.
    """
    groups = clusters(points([*shortlist, *reviewed])).tolist()
    sizes, asked = Counter(groups), Counter(groups[len(shortlist) :])
    waiting: dict[int, list[Instance]] = {}
    for index in np.argsort(draws)[::-1].tolist():
        waiting.setdefault(groups[index], []).append(shortlist[index])

    while waiting:
        outliers_turn = way == "outliers" or (way != "clusters" and 2 * asked[OUTLIER] < asked.total())
        group = min(waiting, key=lambda one: ((one == OUTLIER) != outliers_turn, asked[one], -sizes[one]))
        incident = waiting[group].pop().incident
        asked[group] += 1
        if not waiting[group]:
            del waiting[group]
        if group == OUTLIER:
            why = "It is unlike the others. Learning starts with a few verdicts on rare ones like this."
            yield Question(incident, "outlier", why)
        else:
            why = f"It is one of {sizes[group]} that look alike, so one verdict teaches about them all."
            yield Question(incident, "cluster", why)


def points(instances: Sequence[Instance]) -> Floats:
    """Contribution shares. A KPI anomaly has one variable, so it goes by its direction and shape."""
    signatures = [signature(instance) for instance in instances]
    if instances[0].traces.series[0].variable:
        return np.column_stack([[2 * one.rising for one in signatures], [one.shape for one in signatures]])
    names = sorted({variable for one in signatures for variable, _ in one.shares})
    columns = {name: at for at, name in enumerate(names)}
    shares = np.zeros((len(instances), max(len(names), 1)))
    for row, one in zip(shares, signatures, strict=True):
        for (variable, _), share in one.shares.items():
            row[columns[variable]] += share
    return shares


def clusters(points: Floats) -> Ints:
    """Each point's cluster, or OUTLIER. The radius comes from the points, so there is nothing to tune."""
    if len(points) <= SMALLEST_CLUSTER:
        return np.full(len(points), OUTLIER)
    from scipy.spatial.distance import pdist, squareform
    from sklearn.cluster import DBSCAN

    distances = squareform(pdist(points))
    reach = np.partition(distances, SMALLEST_CLUSTER - 1, axis=1)[:, SMALLEST_CLUSTER - 1]
    radius = float(np.quantile(reach, DENSE)) + 1e-9
    groups: Ints = DBSCAN(radius, min_samples=SMALLEST_CLUSTER, metric="precomputed").fit_predict(distances)
    return groups

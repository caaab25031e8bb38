"""The Inductive Monitoring System's model (Iverson, 2004): boxes round clusters of nominal vectors."""

import numpy as np

from kpiloop.detectors.contract import State
from kpiloop.domain.arrays import Floats, Ints, kernel

EVEN = 0.25  # the share of clusters that start at evenly spread times; the rest start at outliers
OUTLIERS = 256  # how many of the farthest outliers may start one
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and fall in with no period of the data


def enclose(vectors: Floats, boxes: int) -> State:
    """`lower` and `upper` are columns x boxes. `counts` holds the vectors in each: none if it is unused."""
    lower = np.full((boxes, vectors.shape[1]), np.inf, np.float32)
    upper, owner = -lower, _clusters(filled(vectors), boxes)
    _stretch(lower, upper, vectors, owner)
    # A column that a box never saw may be whatever any box saw, or anything if none did.
    least, most = lower.min(axis=0), upper.max(axis=0)
    unseen = lower > upper
    return {
        "lower": np.where(unseen, np.minimum(least, most), lower).T.copy(),
        "upper": np.where(unseen, np.maximum(least, most), upper).T.copy(),
        "counts": np.bincount(owner, minlength=boxes).astype(np.float32),
    }


def filled(vectors: Floats) -> Floats:
    """With the centre in the place of missing values."""
    missing = np.isnan(vectors)
    return np.where(missing, np.float32(0), vectors) if missing.any() else vectors


def locate(boxes: State, vectors: Floats, k: float) -> tuple[Floats, Floats]:
    """Each vector's distance, and its nearest nominal point.

    Both are means over the nearest boxes that together hold `k` nominal vectors, weighted by how
    many of them each holds. So with a `k` of 1 the nearest box alone counts. Missing columns do not.
    """
    distances, nearest = np.zeros(len(vectors), np.float32), np.zeros_like(vectors)
    counts = boxes["counts"]
    _locate(
        vectors, (boxes["lower"], boxes["upper"], counts), float(min(k, counts.sum())), distances, nearest
    )
    return distances, nearest


def _clusters(vectors: Floats, count: int) -> Ints:
    """Outliers get clusters of their own: a box stretched to one would cover much that is not nominal."""
    lengths = np.einsum("ij,ij->i", vectors, vectors)
    starts = (np.arange(int(count * EVEN)) * GOLDEN % 1 * len(vectors)).astype(int).tolist()
    apart = (lengths[starts, None] - 2 * vectors[starts] @ vectors.T).min(axis=0) + lengths
    outliers = np.argsort(apart)[-OUTLIERS:]
    apart, between = (
        apart[outliers],
        lengths[outliers] + lengths[outliers, None] - 2 * vectors[outliers] @ vectors[outliers].T,
    )
    while len(starts) < count:
        farthest = apart.argmax()
        starts.append(outliers[farthest])
        apart = np.minimum(apart, between[farthest])
    owner: Ints = (vectors @ vectors[starts].T - lengths[starts] / 2).argmax(axis=1)
    return owner


@kernel
def _stretch(lower: Floats, upper: Floats, vectors: Floats, owner: Ints) -> None:
    for at in range(len(vectors)):
        low, high, vector = lower[owner[at]], upper[owner[at]], vectors[at]
        for column in range(len(vector)):
            value = vector[column]
            low[column] = value if value < low[column] else low[column]
            high[column] = value if value > high[column] else high[column]


@kernel
def _locate(vectors: Floats, boxes: tuple[Floats, ...], k: float, distances: Floats, nearest: Floats) -> None:
    lower, upper, counts = boxes
    squares = np.empty_like(counts)
    for at in range(len(vectors)):
        for box in range(len(squares)):
            squares[box] = 0 if counts[box] else np.inf
        for column in range(len(lower)):
            value = vectors[at, column]
            if value == value:
                for box in range(len(squares)):
                    gap = value - min(max(value, lower[column, box]), upper[column, box])
                    squares[box] += gap * gap
        wanted = k
        while wanted > 0:
            box, least = 0, squares[0]
            for other in range(len(squares)):
                if squares[other] < least:
                    box, least = other, squares[other]
            weight = np.float32(min(wanted, counts[box]) / k)
            wanted -= counts[box]
            distances[at] += weight * np.sqrt(least)
            squares[box] = np.inf
            for column in range(len(lower)):
                value, low, high = vectors[at, column], lower[column, box], upper[column, box]
                nearest[at, column] += weight * (
                    min(max(value, low), high) if value == value else (low + high) / 2
                )

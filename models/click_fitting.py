"""Two fits that have a single best answer, and so need neither a learning rate nor a seed."""

from collections.abc import Callable

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse

Linear = Callable[[np.ndarray], np.ndarray]

# As a share of the vectors' whole variance.
TASTE_RIDGE = 0.01
# A direction is stretched by this power of how much a reader's clicks agree on it.
TASTE_POWER = 0.3


def fit_clicks(
    scores_of: Linear,
    transposed: Linear,
    labels: np.ndarray,
    counts: np.ndarray,
    importance: np.ndarray,
    prior: np.ndarray,
    stiffness: np.ndarray,
    least: np.ndarray,
) -> np.ndarray:
    """The weights that best explain the clicks, by a softmax over each impression.

    `scores_of(weights)` is affine, with a score for each candidate, and `transposed` carries a
    gradient back through it. Each impression counts by its `importance`, however many clicks it
    has. Leaving `prior` costs `stiffness * distance**2 / 2`, whatever the amount of data, so few
    clicks move the weights little and many move them freely. No weight goes below `least`.
    """
    starts = np.cumsum(counts) - counts
    shares = labels / np.repeat(np.add.reduceat(labels.astype(float), starts), counts)
    weight = np.repeat(importance, counts)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = scores_of(weights)
        scores = scores - np.repeat(np.maximum.reduceat(scores, starts), counts)
        log_chances = scores - np.repeat(np.log(np.add.reduceat(np.exp(scores), starts)), counts)
        pull = stiffness * (weights - prior)
        return (
            pull @ (weights - prior) / 2 - (weight * shares) @ log_chances,
            pull + transposed(weight * (np.exp(log_chances) - shares)),
        )

    bounds = scipy.optimize.Bounds(least, np.inf)
    return scipy.optimize.minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x


def taste_map(
    vectors: np.ndarray, histories: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """A centre, and a kernel to the `size` directions on which a reader's clicks agree the most.

    `histories` is `[readers, clicks]`, rows of `vectors` padded with -1. They hold many times more
    clicks than the impressions do, and need no labels. This is a discriminant analysis with readers
    as its classes: it solves `shared v = agreement (total + ridge) v`, where `shared` is the
    covariance between two different clicks of one reader. None if they show no taste.
    """
    histories = np.unique(histories[np.sum(histories >= 0, axis=1) > 1], axis=0)
    if len(histories) < 2:
        return None
    readers, places = np.nonzero(histories >= 0)
    clicked = scipy.sparse.csr_array(
        (np.ones(len(readers), np.float32), (readers, histories[readers, places])),
        shape=(len(histories), len(vectors)),
    )
    reads, others = clicked.sum(axis=0), clicked.sum(axis=1) - 1
    centre = reads @ vectors / len(readers)
    centred = vectors - centre
    sums = clicked @ centred
    shared = (sums.T / others) @ sums - (centred.T * ((1 / others) @ clicked)) @ centred
    total = (centred.T * reads) @ centred
    ridge = TASTE_RIDGE * np.trace(total) + 1e-6
    agreements, directions = scipy.linalg.eigh(shared, total + ridge * np.eye(len(centre)))
    kernel = (directions * np.maximum(agreements, 0) ** TASTE_POWER)[:, ::-1][:, :size]
    if not kernel.any():
        return None
    kernel /= np.linalg.norm(kernel, axis=0).max()
    return centre, np.pad(kernel, [(0, 0), (0, size - kernel.shape[1])])

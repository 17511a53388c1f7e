"""Two fits that have a single best answer, and so need neither a learning rate nor a seed."""

from collections.abc import Callable

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse

Linear = Callable[[np.ndarray], np.ndarray]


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


def taste_directions(
    vectors: np.ndarray, histories: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The directions in which one reader's clicks agree with each other, more than with others'.

    `histories` is `[readers, clicks]`, rows of `vectors` padded with -1; each has two clicks or
    more. This is a discriminant analysis with readers as its classes: it solves
    `shared v = agreement (total + ridge) v`, where `shared` is the covariance between two different
    clicks of one reader. Returns the clicks' mean, and the agreements and directions, best first.
    """
    readers, places = np.nonzero(histories >= 0)
    clicked = scipy.sparse.csr_array(
        (np.ones(len(readers), np.float32), (readers, histories[readers, places])),
        shape=(len(histories), len(vectors)),
    )
    reads, others = clicked.sum(axis=0), clicked.sum(axis=1) - 1
    mean = reads @ vectors / len(readers)
    centred = vectors - mean
    sums = clicked @ centred
    shared = (sums.T / others) @ sums - (centred.T * ((1 / others) @ clicked)) @ centred
    total = (centred.T * reads) @ centred
    agreements, directions = scipy.linalg.eigh(
        shared / len(readers), total / len(readers) + ridge * np.eye(len(mean))
    )
    return mean, agreements[::-1], directions[:, ::-1]

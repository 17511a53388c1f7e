"""A fit to clicks with a single best answer, and so needs neither a learning rate nor a seed."""

from collections.abc import Callable

import numpy as np
import scipy.optimize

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
    most: np.ndarray | float = np.inf,
) -> np.ndarray:
    """The weights that best explain the clicks, by a softmax over each impression.

    `scores_of(weights)` is affine, with a score for each candidate, and `transposed` carries a
    gradient back through it. Each impression counts by its `importance`, however many clicks it
    has. Leaving `prior` costs `stiffness * distance**2 / 2`, whatever the amount of data, so few
    clicks move the weights little and many move them freely. Weights stay from `least` to `most`.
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

    bounds = scipy.optimize.Bounds(least, most)
    return scipy.optimize.minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x

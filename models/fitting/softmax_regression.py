"""Softmax regression over the candidates of each impression (a conditional logit model).

The loss is convex, so the fit needs neither a learning rate nor a seed.
"""

from collections.abc import Callable

import numpy as np
import scipy.optimize

LinearMap = Callable[[np.ndarray], np.ndarray]


def fit_softmax_regression(
    scores_of: LinearMap,
    transposed: LinearMap,
    labels: np.ndarray,
    counts: np.ndarray,
    impression_weights: np.ndarray,
    prior: np.ndarray,
    l2_penalty: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray | float = np.inf,
) -> np.ndarray:
    """Return the weights, between `lower` and `upper`, that best predict the clicks.

    `scores_of(weights)` is affine and gives a score for each candidate. `transposed` maps the
    gradient of those scores to the gradient of the weights. `labels` marks the clicked candidates,
    and `counts` is the number of candidates in each impression.

    The loss is the sum of each impression's cross-entropy times its entry of `impression_weights`,
    plus `l2_penalty * (weights - prior)**2 / 2`. The penalty does not grow with the data, so with
    few clicks the weights stay near `prior`.
    """
    starts = np.cumsum(counts) - counts
    targets = labels / np.repeat(np.add.reduceat(labels.astype(float), starts), counts)
    candidate_weights = np.repeat(impression_weights, counts)

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = scores_of(weights)
        scores = scores - np.repeat(np.maximum.reduceat(scores, starts), counts)
        log_softmax = scores - np.repeat(np.log(np.add.reduceat(np.exp(scores), starts)), counts)
        penalty_gradient = l2_penalty * (weights - prior)
        return (
            penalty_gradient @ (weights - prior) / 2 - (candidate_weights * targets) @ log_softmax,
            penalty_gradient + transposed(candidate_weights * (np.exp(log_softmax) - targets)),
        )

    bounds = scipy.optimize.Bounds(lower, upper)
    fit = scipy.optimize.minimize(
        loss_and_gradient, prior, jac=True, method="L-BFGS-B", bounds=bounds
    )
    return fit.x

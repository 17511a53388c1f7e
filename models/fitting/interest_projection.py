"""Fits, in closed form, a projection under which one reader's clicks are most alike."""

import numpy as np
import scipy.linalg
import scipy.sparse

# As a share of the vectors' whole variance.
RIDGE = 0.01
# Each direction is scaled by its eigenvalue to this power.
EIGENVALUE_POWER = 0.3


def fit_interest_projection(
    vectors: np.ndarray, histories: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return a centre, and a kernel onto the `size` directions that best tell readers apart.

    `histories` is `[readers, clicks]`, rows of `vectors` padded with -1. Histories hold many times
    more clicks than impressions do, and need no labels. This is linear discriminant analysis with
    readers as the classes: it solves `shared v = eigenvalue (total + ridge) v`, where `shared` is
    the covariance between two different clicks of one reader. Returns None if there are too few
    histories, or no eigenvalue is positive.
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
    ridge = RIDGE * np.trace(total) + 1e-6
    eigenvalues, directions = scipy.linalg.eigh(shared, total + ridge * np.eye(len(centre)))
    kernel = (directions * np.maximum(eigenvalues, 0) ** EIGENVALUE_POWER)[:, ::-1][:, :size]
    if not kernel.any():
        return None
    kernel /= np.linalg.norm(kernel, axis=0).max()
    return centre, np.pad(kernel, [(0, 0), (0, size - kernel.shape[1])])

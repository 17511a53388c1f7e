"""The directions on which one reader's clicks agree, in closed form."""

import numpy as np
import scipy.linalg
import scipy.sparse

# As a share of the vectors' whole variance.
RIDGE = 0.01
# A direction is stretched by this power of how much a reader's clicks agree on it.
EIGENVALUE_POWER = 0.3


def fit_interest_projection(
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
    ridge = RIDGE * np.trace(total) + 1e-6
    agreements, directions = scipy.linalg.eigh(shared, total + ridge * np.eye(len(centre)))
    kernel = (directions * np.maximum(agreements, 0) ** EIGENVALUE_POWER)[:, ::-1][:, :size]
    if not kernel.any():
        return None
    kernel /= np.linalg.norm(kernel, axis=0).max()
    return centre, np.pad(kernel, [(0, 0), (0, size - kernel.shape[1])])

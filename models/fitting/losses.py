"""Ranking losses, from scores `[clicks, 1 + negatives]` with the click first to `[clicks]`."""

from keras import ops

from models.encoded import Tensor


def softmax_loss(scores: Tensor) -> Tensor:
    """Minus the log-probability of the click, under a softmax over it and its negatives."""
    return -ops.log_softmax(scores, axis=1)[:, 0]


def bpr_loss(scores: Tensor) -> Tensor:
    """Bayesian personalised ranking: the mean over negatives of -log sigmoid(click - negative)."""
    return ops.mean(ops.softplus(scores[:, 1:] - scores[:, :1]), axis=1)


LOSSES = {"softmax": softmax_loss, "bpr": bpr_loss}

"""Scoring by attention over several vectors of a reader, as in DKN and Hi-Fi Ark."""

from keras import ops

from models.encoded import Tensor
from models.layers.padding import masked_softmax


def attended_scores(candidates: Tensor, items: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Each candidate's dot product with a mean of the `items`, weighted towards those like it.

    From `[readers, candidates, size]`, `[readers, items, size]` and the items' mask, to scores
    `[readers, candidates]` and weights `[readers, candidates, items]`. The mean is never built:
    `(sum_i w_i item_i) . candidate = sum_i w_i (item_i . candidate)`.
    """
    products = candidates @ ops.swapaxes(items, 1, 2)
    weights = masked_softmax(products, mask[:, None])
    return ops.sum(weights * products, axis=-1), weights

"""Matrix products and normalisation, in the forms that run fastest."""

from keras import ops

from models.encoded import Tensor


def linear(values: Tensor, kernel: Tensor) -> Tensor:
    """`values @ kernel` as one large product.

    The gradient of `@` would build a copy of the kernel's gradient for each leading index.
    """
    flat = ops.reshape(values, (-1, kernel.shape[0])) @ kernel
    return ops.reshape(flat, (*ops.shape(values)[:-1], kernel.shape[1]))


def dot_products(left: Tensor, right: Tensor) -> Tensor:
    """Multiply `[readers, m, size]` with `[readers, n, size]` into `[readers, m, n]`."""
    if left.shape[0] != 1:
        return left @ ops.swapaxes(right, 1, 2)
    # A plain product has less overhead than a batch of one.
    return ops.expand_dims(ops.squeeze(left, 0) @ ops.transpose(ops.squeeze(right, 0)), 0)


def l2_normalise(vectors: Tensor) -> Tensor:
    """Scale the last axis to length 1. Zeros stay zeros."""
    return vectors * ops.rsqrt(ops.sum(ops.square(vectors), axis=-1, keepdims=True) + 1e-12)

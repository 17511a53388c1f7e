"""The product of a tensor's last axis with a matrix."""

from keras import ops

from models.encoded import Tensor


def linear(values: Tensor, kernel: Tensor) -> Tensor:
    """`values @ kernel` as one large product.

    The gradient of `@` would build a copy of the kernel's gradient for each leading index.
    """
    flat = ops.reshape(values, (-1, kernel.shape[0])) @ kernel
    return ops.reshape(flat, (*ops.shape(values)[:-1], kernel.shape[1]))

"""A frozen linear layer from PyTorch's weights, and the activations that may follow it."""

from functools import partial

import tensorflow as tf

from models.encoded import Tensor
from models.features.pretrained.files import WeightFiles

_approximate_gelu = partial(tf.nn.gelu, approximate=True)
# By the names that `hidden_act` uses.
ACTIVATIONS = {
    "gelu": tf.nn.gelu,
    "gelu_new": _approximate_gelu,
    "gelu_fast": _approximate_gelu,
    "gelu_pytorch_tanh": _approximate_gelu,
    "linear": tf.identity,
    "relu": tf.nn.relu,
    "sigmoid": tf.sigmoid,
    "silu": tf.nn.silu,
    "swish": tf.nn.silu,
    "tanh": tf.tanh,
}


class Linear:
    """`[rows, inputs]` to `[rows, outputs]`."""

    def __init__(
        self, weights: WeightFiles, name: str, inputs: int, outputs: int, bias: bool = True
    ) -> None:
        kernel = weights.array(f"{name}.weight", outputs, inputs).T
        self._kernel = tf.Variable(kernel, trainable=False)
        self._bias = weights.variable(f"{name}.bias", outputs) if bias else None

    def __call__(self, rows: Tensor) -> Tensor:
        product = tf.matmul(rows, self._kernel)
        return product if self._bias is None else tf.nn.bias_add(product, self._bias)

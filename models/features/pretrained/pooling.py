"""sentence-transformers' Pooling, Dense and Normalize modules, which follow the Transformer."""

from pathlib import Path
from typing import Literal

import tensorflow as tf
from pydantic import BaseModel, PositiveInt

from models.encoded import Tensor
from models.features.pretrained.files import WeightFiles, read_json, read_optional_json, unsupported
from models.features.pretrained.linear import ACTIVATIONS, Linear

Mode = Literal["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]

_TORCH_ACTIVATIONS = {
    "torch.nn.modules.activation.GELU": "gelu",
    "torch.nn.modules.activation.ReLU": "relu",
    "torch.nn.modules.activation.SiLU": "silu",
    "torch.nn.modules.activation.Sigmoid": "sigmoid",
    "torch.nn.modules.activation.Tanh": "tanh",
    "torch.nn.modules.linear.Identity": "linear",
}


class PoolingConfig(BaseModel, extra="forbid"):
    pooling_mode: Mode | list[Mode] | None = None
    include_prompt: bool = True
    embedding_dimension: int | None = None
    # The form that older versions of sentence-transformers save.
    word_embedding_dimension: int | None = None
    pooling_mode_cls_token: bool = False
    pooling_mode_max_tokens: bool = False
    pooling_mode_mean_tokens: bool = False
    pooling_mode_mean_sqrt_len_tokens: bool = False
    pooling_mode_weightedmean_tokens: bool = False
    pooling_mode_lasttoken: bool = False

    @property
    def modes(self) -> list[Mode]:
        """The chosen pooling modes, in the order in which their results are concatenated."""
        if self.pooling_mode:
            return [self.pooling_mode] if isinstance(self.pooling_mode, str) else self.pooling_mode
        flags: dict[Mode, bool] = {
            "cls": self.pooling_mode_cls_token,
            "max": self.pooling_mode_max_tokens,
            "mean": self.pooling_mode_mean_tokens,
            "mean_sqrt_len_tokens": self.pooling_mode_mean_sqrt_len_tokens,
            "weightedmean": self.pooling_mode_weightedmean_tokens,
            "lasttoken": self.pooling_mode_lasttoken,
        }
        return [mode for mode, chosen in flags.items() if chosen] or ["mean"]


def pool(mode: Mode, embedded: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    """Reduces `[texts, tokens, size]` to `[texts, size]`, over each text's tokens `start:end`."""
    if mode in ("cls", "lasttoken"):
        return tf.gather(embedded, starts if mode == "cls" else ends - 1, batch_dims=1)
    positions = tf.range(tf.shape(embedded)[1])[:, None]
    mask = (starts[:, None, None] <= positions) & (positions < ends[:, None, None])
    if mode == "max":
        return tf.reduce_max(tf.where(mask, embedded, embedded.dtype.min), axis=1)
    weights = tf.cast(mask, tf.float32)  # [texts, tokens, 1]
    if mode == "weightedmean":
        weights *= tf.cast(positions + 1, tf.float32)
    total = tf.reduce_sum(weights, axis=1)
    divisor = tf.sqrt(total) if mode == "mean_sqrt_len_tokens" else total
    return tf.reduce_sum(embedded * weights, axis=1) / divisor


class _SentenceModuleConfig(BaseModel, extra="forbid"):
    module_input_name: Literal["sentence_embedding"] = "sentence_embedding"
    module_output_name: Literal["sentence_embedding"] | None = None


class _DenseConfig(_SentenceModuleConfig):
    in_features: PositiveInt
    out_features: PositiveInt
    bias: bool = True
    activation_function: str = "torch.nn.modules.activation.Tanh"
    use_residual: bool = False


class Dense:
    """A linear layer and an activation, from `[texts, input_size]` to `[texts, size]`."""

    def __init__(self, folder: Path, input_size: int) -> None:
        path = folder / "config.json"
        config = read_json(path, _DenseConfig)
        if config.activation_function not in _TORCH_ACTIVATIONS:
            raise unsupported(path, f"activation_function = {config.activation_function!r}")
        if config.in_features != input_size:
            raise unsupported(
                path, f"in_features = {config.in_features} after {input_size} outputs"
            )
        self.size = config.out_features
        weights = WeightFiles(folder)
        self._linear = Linear(weights, "linear", input_size, self.size, config.bias)
        self._activation = ACTIVATIONS[_TORCH_ACTIVATIONS[config.activation_function]]
        self._residual = tf.identity if config.use_residual else None
        if config.use_residual and input_size != self.size:
            self._residual = Linear(weights, "residual", input_size, self.size, bias=False)

    def __call__(self, embeddings: Tensor) -> Tensor:
        output = self._activation(self._linear(embeddings))
        return output + self._residual(embeddings) if self._residual else output


class Normalize:
    """Scales each embedding to length 1."""

    def __init__(self, folder: Path, input_size: int) -> None:
        read_optional_json(folder / "config.json", _SentenceModuleConfig)  # Only to check it.
        self.size = input_size

    def __call__(self, embeddings: Tensor) -> Tensor:
        return tf.math.l2_normalize(embeddings, axis=1, epsilon=1e-24)

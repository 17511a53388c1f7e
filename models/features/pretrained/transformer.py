"""The frozen Transformer of the BERT, XLM-RoBERTa and MPNet families.

XLM-RoBERTa is BERT with positions that start after the padding id. MPNet has those positions too,
no token types, and a bias on attention for the distance between two tokens.

KerasHub has no MPNet, and its BERT and XLM-RoBERTa fix the activation and the normalization's
epsilon, which a model's `config.json` sets. So the layers are written out here.
"""

import re
from pathlib import Path
from typing import Literal

import numpy as np
import tensorflow as tf
from pydantic import BaseModel, PositiveInt

from models.encoded import Tensor
from models.features.pretrained.files import WeightFiles, read_json, unsupported
from models.features.pretrained.linear import ACTIVATIONS, Linear

# Patterns in other checkpoints' weight names, and what BERT has in their place.
_RENAMES = {
    r"^(bert|roberta|mpnet)\.": "",
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
    r"\.attn\.q\.": ".self.query.",
    r"\.attn\.k\.": ".self.key.",
    r"\.attn\.v\.": ".self.value.",
    r"\.attn\.o\.": ".output.dense.",
    r"\.attention\.LayerNorm\.": ".attention.output.LayerNorm.",
}
_MASKED_SCORE = -1e9


class TransformerConfig(BaseModel):
    """The keys of `config.json` that affect the output."""

    model_type: Literal["bert", "xlm-roberta", "mpnet"]
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    intermediate_size: PositiveInt
    max_position_embeddings: PositiveInt
    type_vocab_size: PositiveInt = 2
    relative_attention_num_buckets: Literal[32] = 32
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-12
    pad_token_id: int | None = 1
    tokenizer_class: str | None = None
    position_embedding_type: Literal["absolute"] | None = None
    is_decoder: Literal[False] = False
    is_causal: Literal[False] | None = None
    auto_map: None = None  # The model's own Python code.
    quantization_config: None = None


class Transformer:
    """Turns token ids `[texts, tokens]` into token embeddings `[texts, tokens, size]`."""

    def __init__(self, folder: Path) -> None:
        path = folder / "config.json"
        self.config = config = read_json(path, TransformerConfig)
        if config.hidden_act not in ACTIVATIONS:
            raise unsupported(path, f"hidden_act = {config.hidden_act!r}")
        if config.hidden_size % config.num_attention_heads:
            raise unsupported(path, "a hidden_size that num_attention_heads does not divide")
        if (adapter := folder / "adapter_config.json").exists():
            raise unsupported(adapter, "an adapter that is not merged into the weights")
        weights = WeightFiles(folder, _bert_name)
        self.size = size = config.hidden_size
        # The id that positions count from. BERT's count from 0, whatever the tokens.
        self._padding_id = {"bert": None, "mpnet": 1}.get(config.model_type, config.pad_token_id)
        first_position = 0 if self._padding_id is None else self._padding_id + 1
        self.max_tokens = config.max_position_embeddings - first_position

        def table(name: str, rows: int) -> tf.Variable:
            """Load one embedding table, such as `word` or `position`."""
            return weights.variable(f"embeddings.{name}_embeddings.weight", rows, size)

        self._words = table("word", config.vocab_size)
        self._positions = table("position", config.max_position_embeddings)
        self._token_types = self._distance_bias = None
        if config.model_type == "mpnet":
            self._distance_bias = _DistanceBias(weights, config)
        else:
            self._token_types = table("token_type", config.type_vocab_size)
        self._norm = _LayerNorm(weights, "embeddings.LayerNorm", config)
        self._layers = [
            _Layer(weights, f"encoder.layer.{number}", config)
            for number in range(config.num_hidden_layers)
        ]

    def __call__(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Embed each token. `mask` is false at the padding, which follows each text."""
        texts, tokens = tf.shape(ids)[0], tf.shape(ids)[1]
        embedded = tf.gather(self._words, ids)
        if self._token_types is not None:
            embedded += self._token_types[0]
        embedded += tf.gather(self._positions, self._position_ids(ids))
        bias = tf.where(mask, 0.0, _MASKED_SCORE)[:, None, None]  # [texts, 1, 1, tokens]
        if self._distance_bias:
            bias += self._distance_bias(tokens)
        hidden = self._norm(tf.reshape(embedded, [-1, self.size]))  # [texts * tokens, size]
        for layer in self._layers:
            hidden = layer(hidden, bias, texts, tokens)
        return tf.reshape(hidden, [texts, tokens, self.size])

    def _position_ids(self, ids: Tensor) -> Tensor:
        if self._padding_id is None:
            return tf.range(tf.shape(ids)[1])
        counted = tf.cast(ids != self._padding_id, tf.int32)
        return self._padding_id + counted * tf.cumsum(counted, axis=1)


class _Layer:
    """Self-attention and a feed-forward network, each with a residual and then a normalization."""

    def __init__(self, weights: WeightFiles, name: str, config: TransformerConfig) -> None:
        size, inner = config.hidden_size, config.intermediate_size
        self._heads, self._head_size = (
            config.num_attention_heads,
            size // config.num_attention_heads,
        )
        self._query_key_value = [
            Linear(weights, f"{name}.attention.self.{part}", size, size)
            for part in ("query", "key", "value")
        ]
        self._attention_output = Linear(weights, f"{name}.attention.output.dense", size, size)
        self._attention_norm = _LayerNorm(weights, f"{name}.attention.output.LayerNorm", config)
        self._intermediate = Linear(weights, f"{name}.intermediate.dense", size, inner)
        self._activation = ACTIVATIONS[config.hidden_act]
        self._output = Linear(weights, f"{name}.output.dense", inner, size)
        self._output_norm = _LayerNorm(weights, f"{name}.output.LayerNorm", config)

    def __call__(self, hidden: Tensor, bias: Tensor, texts: Tensor, tokens: Tensor) -> Tensor:
        """Apply the layer to `[texts * tokens, size]`, adding `bias` to the attention scores."""
        by_head = [texts, tokens, self._heads, self._head_size]
        query, key, value = (  # [texts, heads, tokens, head size]
            tf.transpose(tf.reshape(project(hidden), by_head), [0, 2, 1, 3])
            for project in self._query_key_value
        )
        scores = tf.matmul(query, key, transpose_b=True) * self._head_size**-0.5 + bias
        attended = tf.transpose(tf.matmul(tf.nn.softmax(scores), value), [0, 2, 1, 3])
        attended = tf.reshape(attended, [-1, self._heads * self._head_size])
        hidden = self._attention_norm(hidden + self._attention_output(attended))
        inner = self._activation(self._intermediate(hidden))
        return self._output_norm(hidden + self._output(inner))


class _LayerNorm:
    def __init__(self, weights: WeightFiles, name: str, config: TransformerConfig) -> None:
        self._scale = weights.variable(f"{name}.weight", config.hidden_size)
        self._offset = weights.variable(f"{name}.bias", config.hidden_size)
        self._epsilon = config.layer_norm_eps

    def __call__(self, rows: Tensor) -> Tensor:
        centred = rows - tf.reduce_mean(rows, -1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
        return centred * tf.math.rsqrt(variance + self._epsilon) * self._scale + self._offset


class _DistanceBias:
    """MPNet's attention bias `[heads, tokens, tokens]`, by the offset from a query to a key.

    Each direction has 16 buckets: one for each distance under 8, and the rest on a logarithmic
    scale that ends at 128.
    """

    def __init__(self, weights: WeightFiles, config: TransformerConfig) -> None:
        by_bucket = weights.array(
            "encoder.relative_attention_bias.weight",
            config.relative_attention_num_buckets,
            config.num_attention_heads,
        )
        self._farthest = config.max_position_embeddings
        offsets = np.arange(-self._farthest, self._farthest + 1)
        distances = np.abs(offsets)
        far = np.minimum(8 + (2 * np.log2(np.maximum(distances, 8) / 8)).astype(int), 15)
        buckets = np.where(distances < 8, distances, far) + 16 * (offsets > 0)
        self._by_offset = tf.Variable(by_bucket[buckets].T, trainable=False)

    def __call__(self, tokens: Tensor) -> Tensor:
        offsets = tf.range(tokens)[None] - tf.range(tokens)[:, None]
        return tf.gather(self._by_offset, offsets + self._farthest, axis=1)


def _bert_name(name: str) -> str:
    """Translate a checkpoint's name for a weight into BERT's name for it."""
    for pattern, replacement in _RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return name

"""One vector for a text, as NAML, LSTUR and Hi-Fi Ark make it."""

from typing import Any

from models.encoded import Tensor
from models.layers.additive_pooling import AdditivePooling
from models.layers.base import Layer
from models.layers.text_convolution import TextConvolution
from models.packing import Text


class ConvolvedText(Layer):
    """A convolution over a text's words, then additive pooling: `[articles, filters]`."""

    def __init__(self, size: int, filters: int = 400, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.convolution = TextConvolution(size, filters, dropout)
        self.pooling = AdditivePooling(filters)

    def call(self, vectors: Tensor, text: Text, training: bool = False) -> Tensor:
        return self.pooling(self.convolution(vectors, text, training=training), text)[0]

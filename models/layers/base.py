"""What all our layers share."""

from typing import Any

import keras


class Layer(keras.layers.Layer):
    """A layer that creates its weights in `__init__`, from the sizes that it is given.

    A ranker uses one layer's weights in several of its steps, so no first call can build it.
    Keras derives the configuration from the constructor's arguments.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        keras.saving.register_keras_serializable("newsstand")(cls)

    def build(self, input_shape: Any = None) -> None:
        """There is nothing left to create."""

    def matrix(self, name: str, *shape: int, initializer: Any = "glorot_uniform") -> keras.Variable:
        # Else a float32 layer's weight is cast whenever a mixed-precision ranker reads it.
        mixed = self.compute_dtype != self.variable_dtype
        return self.add_weight(shape=shape, initializer=initializer, name=name, autocast=mixed)

    def bias(self, name: str, size: int) -> keras.Variable:
        return self.matrix(name, size, initializer="zeros")

"""The base class of our layers."""

from typing import Any

import keras


class Layer(keras.layers.Layer):
    """A layer that creates its weights in `__init__`, from the sizes that it is given.

    A ranker uses one layer's weights in several of its steps, so no first call can build it.
    Keras derives the configuration from the constructor's arguments.

    Each weight is saved under the name of the attribute that holds it.
    """

    # The attributes whose weights are not saved.
    unsaved: tuple[str, ...] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        keras.saving.register_keras_serializable("newsstand")(cls)

    def build(self, input_shape: Any = None) -> None:
        """There is nothing left to create."""

    def save_own_variables(self, store: Any) -> None:
        for name, variable in self._saved_variables().items():
            store[name] = variable.numpy()

    def load_own_variables(self, store: Any) -> None:
        for name, variable in self._saved_variables().items():
            variable.assign(store[name])

    def _saved_variables(self) -> dict[str, keras.Variable]:
        """The layer's own weights that are saved, by the name of their attribute."""
        # Keras lists the layer's own weights by position, which is kept for any in a container.
        by_position: dict[str, keras.Variable] = {}
        super().save_own_variables(by_position)
        attributes = {id(value): name for name, value in vars(self).items()}
        named = {attributes.get(id(each), index): each for index, each in by_position.items()}
        return {name: each for name, each in named.items() if name not in self.unsaved}

    def matrix(self, name: str, *shape: int, initializer: Any = "glorot_uniform") -> keras.Variable:
        """Create a trainable weight."""
        # Otherwise a float32 layer's weight is cast whenever a mixed-precision ranker reads it.
        mixed = self.compute_dtype != self.variable_dtype
        return self.add_weight(shape=shape, initializer=initializer, name=name, autocast=mixed)

    def bias(self, name: str, size: int) -> keras.Variable:
        """Create a trainable vector of zeros."""
        return self.matrix(name, size, initializer="zeros")

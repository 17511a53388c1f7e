"""How a model is trained. Imports no TensorFlow."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, SerializeAsAny

from models.settings import LiveSettings, RankerSettings, Settings, Share


class TrainSettings(Settings):
    epochs: PositiveInt = 5
    # Clicks per step, over all devices together.
    batch_size: PositiveInt = 100
    learning_rate: PositiveFloat = 0.001
    # Stop after this many epochs without a better validation AUC.
    patience: PositiveInt = 2
    negatives: PositiveInt = 4
    # The share of all steps over which the learning rate rises from zero.
    warmup: Share = 0.0
    schedule: Literal["constant", "cosine"] = "constant"
    weight_decay: NonNegativeFloat = 0.0
    # Train on all labelled data for exactly `epochs`, with no validation.
    refit: bool = False
    mixed_precision: bool = False
    xla: bool = False
    checkpoint_seconds: NonNegativeFloat = 300.0


class ModelSpec(Settings):
    """One model's architecture, its own settings and its training settings."""

    architecture: str
    settings: SerializeAsAny[RankerSettings]
    train: TrainSettings = TrainSettings()


class LiveSpec(Settings):
    """A live model's architecture and settings, and the content model that it builds on."""

    architecture: str
    settings: SerializeAsAny[LiveSettings]
    train: TrainSettings
    content: ModelSpec

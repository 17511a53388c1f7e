"""Learning-rate schedules."""

import math

from models.fitting.settings import TrainSettings


def learning_rate(settings: TrainSettings, done: float) -> float:
    """Return the rate for the step that starts when the share `done` of all epochs is over."""
    if done < settings.warmup:
        return settings.learning_rate * done / settings.warmup
    if settings.schedule == "constant":
        return settings.learning_rate
    after_warmup = (done - settings.warmup) / (1 - settings.warmup)
    return settings.learning_rate * (1 + math.cos(math.pi * after_warmup)) / 2

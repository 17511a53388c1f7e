"""The most-clicked list's score, which needs no model."""

from typing import Any

import numpy as np

from models.features.live.signals import SIGNALS

# Each weight is so much smaller than the one before that it only breaks ties.
_WEIGHTS = {
    "click_share_1h": 1.0,
    "click_share_6h": 1e-3,
    "click_share_24h": 1e-5,
    "click_share_7d": 1e-7,
    "age": -1e-9,
}
_KERNEL = np.array([[_WEIGHTS.get(name, 0.0)] for name in SIGNALS], np.float32)


def trending_scores(signals: Any) -> Any:
    """Scores by clicks in the last hour, then in longer windows. Takes an array or a tensor."""
    return (signals @ _KERNEL)[..., 0]

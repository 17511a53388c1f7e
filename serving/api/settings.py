"""How the API runs. Imports no TensorFlow."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class ServiceSettings:
    """`python -m serving.api --help` describes each."""

    root: Path
    shares: Mapping[str, float] = field(hash=False)  # of readers, by model
    tf_serving: str | None = None
    timeout: float = 0.5
    keep_days: float = 30
    publish_seconds: float = 300

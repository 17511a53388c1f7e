"""What the Reporter is told about each model and seed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from models.fitting.settings import LiveSpec, ModelSpec

# The model that joins every run, for the others to be compared with.
BASELINE = "popularity"


@dataclass(frozen=True)
class Run:
    """The artifact folders of one model and seed, or why it failed."""

    name: str
    spec: ModelSpec | LiveSpec
    seed: int
    # For a model of a sweep: the configuration's entry, and this model's value of each swept key.
    entry: str | None = None
    swept: Mapping[str, Any] = field(default_factory=dict)
    trained: Path | None = None
    scores: Mapping[str, Path] = field(default_factory=dict)  # BulkInferrer's, by split
    evaluations: Mapping[str, Path] = field(default_factory=dict)  # Evaluator's, by split
    lists: Path | None = None  # ListEvaluator's, for dev
    inspection: Path | None = None
    failure: str | None = None

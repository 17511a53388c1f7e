"""The files that the evaluating steps leave for the Reporter."""

import json
from pathlib import Path
from typing import Any

from serving.files import write_json

PREDICTION_FILE = "prediction.zip"
INFERENCE_FILE = "inference.json"
EVALUATION_FILE = "evaluation.json"
IMPRESSIONS_FILE = "impressions.parquet"
INSPECTION_FILE = "inspection.json"
RECALL_FILE = "recall.json"


def split_label(split: str, sampled: bool) -> str:
    """Metrics against drawn negatives are not those of logged impressions, and have to say so."""
    return f"{split} (sampled negatives)" if sampled else split


def write_figures(path: Path, value: Any) -> None:
    """NaN, which JSON lacks, is written as null."""
    write_json(path, json.loads(json.dumps(value), parse_constant=lambda _: None))


def read_json(path: Path) -> Any:
    return json.loads(path.read_text())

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
LISTS_FILE = "lists.json"
RECOMMENDATIONS_FILE = "recommendations.parquet"
RECALL_FILE = "recall.json"


def split_label(split: str, sampled: bool) -> str:
    """A split's name in tables, which says so if its negatives were sampled rather than logged."""
    return f"{split} (sampled negatives)" if sampled else split


def write_figures(path: Path, value: Any) -> None:
    """Write `value` as JSON, with null in place of NaN."""
    write_json(path, json.loads(json.dumps(value), parse_constant=lambda _: None))


def read_json(path: Path) -> Any:
    return json.loads(path.read_text())

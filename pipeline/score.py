"""`python -m pipeline.score BEHAVIORS PREDICTION`: the official metrics of anyone's prediction."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from pipeline.cli.command import run_command


def score(behaviors: Path, prediction: Path) -> dict[str, Any]:
    """Compute a prediction file's metrics. Without labels, only check and count its lines."""
    # Imported here so that --help need not wait for them.
    import pandas as pd

    from components.data.evaluation.impressions import id_lists
    from components.data.impressions import clicked
    from components.data.metrics import impression_metrics, summarise
    from components.data.mind import read_behaviors
    from components.data.prediction import PredictionReader

    reader, tables = PredictionReader(prediction), []
    for block in read_behaviors(behaviors):
        counts, labels = id_lists(block["candidates"])[1], clicked(block["labels"])
        ranks = reader.take(block["id"].tolist(), counts)
        if len(labels):
            tables.append(impression_metrics(-ranks, labels, counts))
    reader.finish()
    if reader.wrongly_spaced:
        print(
            f"Warning: the leaderboard's script cannot read line {reader.wrongly_spaced}. It needs "
            "one space after the id and no other, as in 7 [3,1,2].",
            file=sys.stderr,
        )
    if not tables:
        return {"labelled": False, "checked": reader.impressions}
    return summarise(pd.concat(tables))


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m pipeline.score",
        description="Print AUC, MRR, nDCG@5 and nDCG@10 as JSON. Against a split without labels, "
        "check that the prediction ranks every impression, in order.",
    )
    parser.add_argument("behaviors", type=Path, help="a behaviors.tsv, or its folder or zip")
    parser.add_argument("prediction", type=Path, help="a prediction.txt, or a zip that holds one")
    arguments = parser.parse_args()
    print(json.dumps(score(arguments.behaviors, arguments.prediction), indent=2))


if __name__ == "__main__":
    run_command(main)

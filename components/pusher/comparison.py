"""The figure that the decision to publish rests on."""

from pathlib import Path

import pandas as pd

from components.data.evaluation.scoring import score_impressions
from components.data.impressions import clicked
from components.data.metrics import impression_metrics, summarise
from components.data.splits import Split
from serving.export.saved_model import Export


def validation_auc(saved_model: Path, articles: pd.DataFrame, validation: Split) -> float:
    """The model is given `articles` first, since an older one may never have seen them."""
    export = Export(saved_model)
    export.load_catalog(articles)
    metrics = []
    for shard in validation.impressions():
        _, counts, scores = score_impressions(export.call, shard)
        metrics.append(impression_metrics(scores, clicked(shard["labels"]), counts))
    return summarise(pd.concat(metrics))["auc"]

"""The metrics for each kind of reader and of click."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from components.data.evaluation.uncertainty import margin
from components.data.metrics import summarise

HISTORY_BANDS = {"None (cold)": 0, "1 to 5": 5, "6 to 20": 20, "21 to 50": 50, "Over 50": np.inf}
MOST_CATEGORIES = 20


def slice_metrics(impressions: pd.DataFrame, clicks: pd.DataFrame) -> list[dict[str, Any]]:
    """Compute the metrics of each group of impressions, such as those of new readers.

    `impressions` has the metrics, `reader`, `history` (its length) and `trained_on`. `clicks` has
    the label of its `impression` there, and the article's `category` and `fresh`.
    """
    return [
        {
            "slice": name,
            "group": group,
            **summarise(part),
            "auc_margin": margin(part["auc"].to_numpy(), part["reader"].to_numpy()),
        }
        for name, group, members in _groups(impressions, clicks)
        if len(part := impressions.loc[members])
    ]


def _groups(impressions: pd.DataFrame, clicks: pd.DataFrame) -> Iterator[tuple[str, str, Any]]:
    """Each slice's name, one of its groups, and that group's impressions."""
    bands = pd.cut(impressions["history"], [-1, *HISTORY_BANDS.values()], labels=[*HISTORY_BANDS])
    for band in HISTORY_BANDS:
        yield "Clicks in the history", band, bands == band
    yield "Reader", "Seen in training", impressions["trained_on"]
    yield "Reader", "New", ~impressions["trained_on"]
    # An impression with several clicks is in the group of each.
    for group, fresh in (("Known in training", False), ("Fresh", True)):
        yield "Clicked article", group, clicks["impression"][clicks["fresh"] == fresh].unique()
    for category in clicks["category"].value_counts().index[:MOST_CATEGORIES]:
        members = clicks["impression"][clicks["category"] == category].unique()
        yield "Clicked category", category or "(none)", members

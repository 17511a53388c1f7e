"""Impressions from logs that record what was shown."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from components.data.own_logs.events import NO_IMPRESSION, NOBODY, Events
from components.data.own_logs.times import HOUR
from models.errors import InputError
from serving.ids import pack_id
from serving.settings import MAX_CANDIDATES


@dataclass(frozen=True)
class ImpressionTable:
    # Oldest first: `user`, `time`, and the `size` candidates from `start` on. May have `id`.
    rows: pd.DataFrame
    articles: np.ndarray
    clicked: np.ndarray


def shown_impressions(events: Events, counts: Counter[str]) -> ImpressionTable:
    """The rows with one reader and impression id, or else with one reader and time."""
    # Nothing tells apart the lists that several anonymous readers saw in one second.
    untold = (events.rows["user"] == NOBODY) & (events.rows["impression"] == NO_IMPRESSION)
    counts["events with neither a reader nor an impression id (left out)"] = int(untold.sum())
    rows = events.rows[~untold]
    if rows["clicked"].all():
        raise InputError(
            "All that was shown has neither a reader nor an impression id. "
            "Check --user-column and --impression-column."
        )
    rows = rows.assign(list=_lists(rows))
    has_unclicked = ~rows.groupby("list")["clicked"].transform("all")
    loose = (rows["impression"] == NO_IMPRESSION) & ~has_unclicked
    shown = rows[~loose]
    answered = _showings_clicked(rows[loose], shown)
    counts["clicks outside any impression (histories only)"] = int(loose.sum()) - len(answered)
    shown = shown.assign(
        clicked=shown["clicked"] | shown.index.isin(answered), list=pd.factorize(shown["list"])[0]
    )
    # A click is often logged as a second row of the same impression and article.
    candidates = shown.groupby(["list", "article"], sort=False, as_index=False)["clicked"].max()
    candidates = candidates.sort_values("list", kind="stable")
    sizes = np.bincount(candidates["list"])
    lists = shown.drop_duplicates("list").assign(start=np.cumsum(sizes) - sizes, size=sizes)
    if sizes.max() > MAX_CANDIDATES:
        raise InputError(
            f"An impression has {sizes.max():,} articles, over the limit of {MAX_CANDIDATES:,}. "
            "Check that --impression-column names the id of one list, as one reader saw it."
        )
    if lists["impression"].is_unique and (lists["impression"] != NO_IMPRESSION).all():
        lists["id"] = events.impression_ids[lists["impression"]].map(pack_id).str.strip('"')
    counts["impressions of anonymous readers (kept, without a history)"] = int(
        (lists["user"] == NOBODY).sum()
    )
    return ImpressionTable(
        lists, candidates["article"].to_numpy(), candidates["clicked"].to_numpy()
    )


def _lists(rows: pd.DataFrame) -> pd.Series:
    """A number for each list. An id that is shown again after an hour's pause has been reused."""
    rows = rows.sort_values(["user", "impression", "time", "clicked"])
    pause = np.diff(rows["time"], prepend=0)
    starts = rows[["user", "impression"]].diff().ne(0).any(axis=1)
    starts |= (pause > 0) & (rows["impression"] == NO_IMPRESSION)
    starts |= (pause > HOUR) & ~rows["clicked"]
    return starts.cumsum()


def _showings_clicked(clicks: pd.DataFrame, shown: pd.DataFrame) -> pd.Series:
    """For clicks without an impression id, the row that showed the article within the hour."""
    keys = ["time", "user", "article"]
    matched = pd.merge_asof(
        clicks[keys],
        shown[keys].reset_index(names="showing"),
        on="time",
        by=["user", "article"],
        tolerance=HOUR,
    )
    return matched["showing"].dropna().astype(np.int64)

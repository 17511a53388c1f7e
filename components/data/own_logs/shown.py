"""Impressions from logs that record what was shown."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from components.data.own_logs.counts import Counts
from components.data.own_logs.events import EventTable
from components.data.own_logs.ids import NO_IMPRESSION, NOBODY
from components.data.own_logs.times import HOUR
from models.errors import InputError
from serving.ids import pack_id
from serving.settings import MAX_CANDIDATES

_IMPRESSIONS_AT_ONCE = 20_000


@dataclass(frozen=True)
class ImpressionTable:
    # `user`, `time`, and the `size` candidates from `start` on. May have `id`.
    rows: pd.DataFrame
    articles: np.ndarray
    # None in a split without labels.
    clicked: np.ndarray | None

    def batches(self, part: slice = slice(None)) -> Iterator["ImpressionTable"]:
        """Yield the impressions in `part` as smaller tables."""
        rows = self.rows[part]
        for first in range(0, len(rows), _IMPRESSIONS_AT_ONCE):
            yield replace(self, rows=rows[first : first + _IMPRESSIONS_AT_ONCE])


def shown_impressions(events: EventTable, counts: Counts) -> ImpressionTable:
    """Group events into impressions, oldest first, by reader and by impression id or time."""
    parts = [_group(rows, counts) for rows in events.by_reader()]
    lists = pd.concat(rows for rows, _, _ in parts)
    if lists.empty:
        raise InputError(
            "All that was shown has neither a reader nor an impression id. "
            "Check --user-column and --impression-column."
        )
    lists = lists.assign(start=lists["size"].cumsum() - lists["size"]).sort_index()
    if (largest := lists["size"].max()) > MAX_CANDIDATES:
        raise InputError(
            f"An impression has {largest:,} articles, over the limit of {MAX_CANDIDATES:,}. "
            "Check that --impression-column names the id of one list, as one reader saw it."
        )
    numbers, ids = lists["impression"], events.impression_ids
    if ids is not None and numbers.is_unique and (numbers != NO_IMPRESSION).all():
        spaced = ids.str.contains(r"\s")
        lists["id"] = ids.mask(spaced, ids[spaced].map(pack_id)).str.strip('"').array.take(numbers)
    counts.add(
        "impressions of anonymous readers (kept, without a history)",
        (lists["user"] == NOBODY).sum(),
    )
    articles, clicked = (np.concatenate([part[at] for part in parts]) for at in (1, 2))
    return ImpressionTable(lists.reset_index(drop=True), articles, clicked)


def _group(rows: pd.DataFrame, counts: Counts) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Group events into the lists that were shown.

    The first row and `size` of each list, and the lists' articles and labels end to end.
    """
    # Nothing tells apart the lists that several anonymous readers saw in one second.
    rows = rows[(rows["user"] != NOBODY) | (rows["impression"] != NO_IMPRESSION)]
    rows = rows.assign(list=_list_numbers(rows))
    has_unclicked = ~rows.groupby("list")["clicked"].transform("all")
    loose = (rows["impression"] == NO_IMPRESSION) & ~has_unclicked
    shown = rows[~loose]
    answered = _showings_clicked(rows[loose], shown) if loose.any() else []
    counts.add("clicks outside any impression (histories only)", loose.sum() - len(answered))
    shown = shown.assign(
        clicked=shown["clicked"] | shown.index.isin(answered), list=pd.factorize(shown["list"])[0]
    )
    # A click is often logged as a second row of the same impression and article.
    candidates = shown.groupby(["list", "article"], sort=False, as_index=False)["clicked"].max()
    candidates = candidates.sort_values("list", kind="stable")
    lists = shown.drop_duplicates("list")[["user", "time", "impression"]]
    articles, clicked = (candidates[name].to_numpy() for name in ("article", "clicked"))
    return lists.assign(size=np.bincount(candidates["list"])), articles, clicked


def _list_numbers(rows: pd.DataFrame) -> pd.Series:
    """A number for each row's list. An id shown again after an hour's pause is a new list."""
    rows = rows.take(np.lexsort([rows[name] for name in ("clicked", "time", "impression", "user")]))
    pause = np.diff(rows["time"], prepend=0)
    starts = rows[["user", "impression"]].astype(np.int64).diff().ne(0).any(axis=1)
    starts |= (pause > 0) & (rows["impression"] == NO_IMPRESSION)
    starts |= (pause > HOUR) & ~rows["clicked"]
    return starts.cumsum()


def _showings_clicked(clicks: pd.DataFrame, shown: pd.DataFrame) -> pd.Series:
    """Match clicks without an impression id to the rows that showed them within the hour."""
    keys = ["time", "user", "article"]
    matched = pd.merge_asof(
        clicks[keys],
        shown[keys].reset_index(names="showing"),
        on="time",
        by=["user", "article"],
        tolerance=HOUR,
    )
    return matched["showing"].dropna().astype(np.int64)

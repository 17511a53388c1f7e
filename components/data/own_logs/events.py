"""A publisher's table of events, as numbers."""

import time
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from components.data.own_logs.settings import ImportSettings, TableFormat
from components.data.own_logs.tables import Table, is_null
from components.data.own_logs.times import DAY, SECOND, read_times
from models.errors import InputError
from serving.ids import pack_id

NOBODY = NO_IMPRESSION = -1
_SHOWN, _CLICK, _IGNORED = range(3)
_ANONYMOUS = ("anonymous", "anon", "guest", "unknown", "(not set)")
_YES = ("true", "t", "yes", "y", "click", "clicked")
_NO = ("false", "f", "no", "n", "impression", "shown")


@dataclass(frozen=True)
class Events:
    # `user`, `article` and `impression` are positions in the lists of ids; `time` is in
    # microseconds; `clicked` is a flag. Oldest first, and otherwise in the table's order.
    rows: pd.DataFrame
    user_ids: pd.Index
    impression_ids: pd.Index

    @property
    def clicks_only(self) -> bool:
        return bool(self.rows["clicked"].all())


def read_events(
    table: Table,
    article_ids: pd.Series,
    form: TableFormat,
    settings: ImportSettings,
    counts: Counter[str],
) -> Events:
    times = read_times(table, "time", form)
    table.refuse(times.isna(), "time", "is not a time. Give the event one, or remove the row.")
    users, user_ids = _numbered(table, "user", (*_ANONYMOUS, *settings.anonymous))
    impressions, impression_ids = _numbered(table, "impression")
    kinds = _kinds(table, settings)
    rows = pd.DataFrame(
        {
            "user": users,
            "article": _articles(table, article_ids),
            "time": times.to_numpy(np.int64),
            "impression": impressions,
            "clicked": kinds == _CLICK,
        }
    )
    # One wrong clock would otherwise decide where the logs end, and so what dev is.
    future = rows["time"] > time.time() * SECOND + DAY
    if future.all():
        table.refuse(future, "time", "is in the future, like all the others. Check --time-column.")
    left_out = np.zeros(len(rows), bool)
    for what, wrong in (
        ("events of --ignored-values", kinds == _IGNORED),
        ("events dated in the future", future),
        ("events on deleted or unknown articles", rows["article"] < 0),
    ):
        counts[f"{what} (left out)"] = int((wrong & ~left_out).sum())
        left_out |= np.asarray(wrong)
    rows = rows[~left_out]
    repeated = rows.duplicated()
    counts["repeated events (left out)"] = int(repeated.sum())
    rows = rows[~repeated].sort_values("time", kind="stable", ignore_index=True)
    if not rows["clicked"].any():
        raise InputError(
            f"{table.path} has no click on any of the articles. "
            "Check --clicked-column and --click-values."
        )
    return Events(rows, user_ids.str.replace(r"[\t\n\r]", " ", regex=True), impression_ids)


def _numbered(table: Table, key: str, missing: tuple[str, ...] = ()) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the column's distinct ids, or -1 where it has none."""
    if key not in table.cells:
        return np.full(len(table.cells), -1, np.int32), pd.Index([], dtype=str)
    codes, ids = pd.factorize(table.cells[key])
    table.refuse(
        np.asarray(ids.str.fullmatch(r"\d[.,]\d+E\+\d\d"))[codes],
        key,
        "has lost digits, probably in a spreadsheet. Export the ids again, as text.",
    )
    if (ids.str.fullmatch(r"-?\d+\.0") | is_null(ids)).all():
        ids = ids.str.removesuffix(".0")  # How pandas writes whole numbers in a column with gaps.
    absent = is_null(ids) | ids.str.lower().isin([name.lower() for name in missing])
    return np.where(absent[codes], -1, codes).astype(np.int32), ids


def _articles(table: Table, article_ids: pd.Series) -> np.ndarray:
    codes, ids = pd.factorize(table.cells["article"])
    places = pd.Index(article_ids).get_indexer(ids.map(pack_id))
    # A few such pairs may be different articles, one of them deleted. Many are one fault.
    respelt = (places < 0) & _as_number(ids).isin(_as_number(pd.Index(article_ids)))
    if respelt.sum() > max(2, (places < 0).sum() / 2):
        table.refuse(
            respelt[codes],
            "article",
            f"and {respelt.sum() - 1:,} more ids differ from those of the articles table only by "
            "leading zeros or a final .0. Export the ids of both tables as text.",
        )
    if (places < 0).all():
        table.refuse(
            places[codes] < 0,
            "article",
            f"is not in the articles table, whose ids look like {article_ids.iloc[0][:60]!r}, and "
            "neither is any other. Check --article-column and --id-column.",
        )
    return places[codes].astype(np.int32)


def _as_number(ids: pd.Index) -> pd.Index:
    return ids.str.lstrip("0").str.removesuffix(".0")


def _kinds(table: Table, settings: ImportSettings) -> np.ndarray:
    """`_CLICK`, `_SHOWN` or `_IGNORED`, for each row."""
    listed = {
        _CLICK: settings.click_values,
        _SHOWN: settings.shown_values,
        _IGNORED: settings.ignored_values,
    }
    if "clicked" not in table.cells:
        if any(listed.values()):
            raise InputError("Name the column that holds these values with --clicked-column.")
        return np.full(len(table.cells), _CLICK, np.int8)
    codes, distinct = pd.factorize(table.cells["clicked"])
    values = distinct.str.lower()
    kinds = np.full(len(values), -1, np.int8)
    if not settings.click_values:  # Where 2 is a click, 1 may well be a showing.
        kinds[values.isin(_YES) | values.str.fullmatch(r"1(?:[.,]0*)?")] = _CLICK
    kinds[values.isin(_NO) | values.str.fullmatch(r"0+(?:[.,]0*)?") | is_null(values)] = _SHOWN
    for kind, names in listed.items():
        kinds[values.isin([name.lower() for name in names])] = kind
    table.refuse(
        kinds[codes] < 0,
        "clicked",
        "has no known meaning. List it in --click-values, --shown-values or "
        "--ignored-values. If every row is a click, add --clicked-column ''.",
    )
    return kinds[codes]

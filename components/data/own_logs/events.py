"""A publisher's table of events, as numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from components.data.mind.lines import quote
from components.data.own_logs.counts import Counts
from components.data.own_logs.filters import by_bots, usable_events
from components.data.own_logs.ids import (
    NO_IMPRESSION,
    NOBODY,
    ArticleMatcher,
    read_ids,
    whole_numbers,
)
from components.data.own_logs.kinds import CLICK, SHOWN, read_kinds, read_list_kinds
from components.data.own_logs.lists import (
    find_lists,
    has_list_ids,
    refuse_unused_lists,
)
from components.data.own_logs.settings import EVENT_TABLE, ImportSettings, TableFormat
from components.data.own_logs.tables.table import Table, open_table
from components.data.own_logs.text import is_null
from components.data.own_logs.times import EMPTY, read_times
from models.errors import InputError

# pandas needs many times a frame's own memory, so it is given about this many events at a time.
ROWS_AT_ONCE = 1_000_000
_ANONYMOUS = ("anonymous", "anon", "guest", "unknown")


@dataclass(frozen=True)
class EventTable:
    # `user`, `article` and `impression` are positions in the lists of ids; `time` is in
    # microseconds; `clicked` is a flag. Oldest first, and otherwise in the table's order.
    rows: pd.DataFrame
    user_ids: pd.Series
    # None if the table has no ids of its own for impressions.
    impression_ids: pd.Series | None

    def by_reader(self) -> Iterator[pd.DataFrame]:
        """The rows in parts, each with all the events of its readers and anonymous impressions."""
        users, impressions = (self.rows[name].to_numpy() for name in ("user", "impression"))
        count = len(users) // ROWS_AT_ONCE + 1
        parts = (np.where(users == NOBODY, impressions, users) % count).astype(np.uint16)
        return (self.rows.take(np.flatnonzero(parts == part)) for part in range(count))


def read_events(
    paths: Sequence[Path],
    form: TableFormat,
    articles: pd.DataFrame,
    settings: ImportSettings,
    counts: Counts,
    scratch: Path,
) -> EventTable:
    """Read and check the events table. Rows that are left out are added to `counts`."""
    index = ArticleMatcher(articles)
    with open_table(paths, EVENT_TABLE, form, scratch) as table:
        table.describe()
        has_ids = "impression" in table
        if lists := find_lists(table, index):
            has_ids = has_list_ids(table, lists[0])
            kinds = read_list_kinds(table, *lists, settings)
        else:
            table.require("article")
            kinds = read_kinds(table, settings)
        columns = {"time": read_times(table, "time"), "clicked": kinds == CLICK}
        table.refuse(
            columns["time"] == EMPTY,
            "time",
            "is not a time. Give the event one, or remove the row.",
        )
        columns["article"] = _articles(table, index)
        columns["user"], user_ids = _numbered(table, "user", (*_ANONYMOUS, *settings.anonymous))
        columns["impression"], impression_ids = np.full(len(kinds), NO_IMPRESSION, np.int8), None
        if not (kinds == SHOWN).any():
            refuse_unused_lists(table, index)
        elif lists or has_ids:
            columns["impression"], impression_ids = _numbered(table, "impression")
        kept = usable_events(table, columns, kinds, articles["usable"].to_numpy(), settings, counts)
    if not settings.keep_bots:
        kept &= ~by_bots(columns["user"], kept, user_ids, counts)
    if not columns["clicked"][kept].any():
        raise InputError(
            f"{table} has no click on any article. Check --clicked-column and --click-values."
        )
    return EventTable(
        in_time_order(columns, kept, counts), user_ids, impression_ids if has_ids else None
    )


def in_time_order(columns: dict[str, np.ndarray], kept: np.ndarray, counts: Counts) -> pd.DataFrame:
    """The `kept` rows, oldest first and each once. Changes `columns` one by one, to save memory."""

    def select(rows: np.ndarray) -> pd.DataFrame:
        """Keep only `rows` of each column, and return the columns as a frame."""
        for name in columns:
            columns[name] = columns[name][rows]
        return pd.DataFrame(columns, copy=False)

    select(kept)
    rows = select(columns["time"].argsort(kind="stable"))
    cuts = [*columns["time"].searchsorted(columns["time"][::ROWS_AT_ONCE]), len(rows)]
    repeated = np.zeros(len(rows), bool)
    for start, end in pairwise(cuts):
        repeated[start:end] = rows[start:end].duplicated()
    counts.add("repeated events (left out)", repeated.sum())
    del rows
    return select(~repeated)


def _numbered(
    table: Table, key: str, missing: tuple[str, ...] = ()
) -> tuple[np.ndarray, pd.Series]:
    """Each row's position among the column's distinct ids, or -1 where it has none, and the ids."""
    codes, spellings = read_ids(table, key)
    spellings = whole_numbers(spellings).str.replace(r"[\t\n\r]", " ", regex=True)
    absent = is_null(spellings) | spellings.str.lower().isin([name.lower() for name in missing])
    numbers, ids = pd.factorize(spellings.mask(absent))
    return numbers.astype(np.int32)[codes], pd.Series(ids)


def _articles(table: Table, index: ArticleMatcher) -> np.ndarray:
    """Each row's position among the articles, or -1."""
    codes, ids = read_ids(table, "article")
    places = index.find(ids)
    # A few such pairs may be different articles, one of them deleted. Many are one fault.
    respelt = (places < 0) & ids.str.lstrip("0").isin(index.ids.str.lstrip("0")).to_numpy()
    if respelt.sum() > max(2, (places < 0).sum() / 2):
        table.refuse(
            respelt[codes],
            "article",
            f"and {respelt.sum() - 1:,} more ids differ from those of the articles table only by "
            "leading zeros. Export the ids of both tables as text.",
        )
    if (places < 0).all():
        table.refuse(
            True,
            "article",
            f"is not in the articles table, whose ids look like {quote(index.ids[0])}, and "
            "neither is any other. Check --article-column and --id-column.",
        )
    return places[codes]

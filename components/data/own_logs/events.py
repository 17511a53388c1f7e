"""A publisher's table of events, as numbers."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from components.data.mind.lines import quote
from components.data.own_logs.columns import listed
from components.data.own_logs.counts import Counts
from components.data.own_logs.ids import ArticleIndex, read_ids, whole_numbers
from components.data.own_logs.lists import (
    CHOSEN,
    LISTED,
    find_lists,
    flatten_lists,
    has_list_ids,
    refuse_unused_lists,
)
from components.data.own_logs.settings import EVENT_TABLE, ImportSettings, TableFormat
from components.data.own_logs.tables import Table, open_table
from components.data.own_logs.text import NO, YES, is_null
from components.data.own_logs.times import DAY, EMPTY, NEVER, SECOND, read_times
from models.errors import InputError

NOBODY = NO_IMPRESSION = -1
# pandas needs many times a frame's own memory, so it is given about this many events at a time.
ROWS_AT_ONCE = 1_000_000
# `_REDUNDANT` is a row's own article where the row only says that a list was shown.
_SHOWN, _CLICK, _IGNORED, _REDUNDANT = range(4)
_ANONYMOUS = ("anonymous", "anon", "guest", "unknown")
# A bot has at least this many events, this share of all, and this multiple of the median reader's.
_BOT_EVENTS, _BOT_SHARE, _BOT_TIMES_MEDIAN = 30, 0.05, 10


@dataclass(frozen=True)
class Events:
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
) -> Events:
    index = ArticleIndex(articles)
    with open_table(paths, EVENT_TABLE, form, scratch) as table:
        table.describe()
        has_ids = "impression" in table
        if lists := find_lists(table, index):
            has_ids = has_list_ids(table, lists[0])
            kinds = _kinds_in_lists(table, *lists, settings)
        else:
            table.require("article")
            kinds = _kinds(table, settings)
        columns = {"time": read_times(table, "time"), "clicked": kinds == _CLICK}
        table.refuse(
            columns["time"] == EMPTY,
            "time",
            "is not a time. Give the event one, or remove the row.",
        )
        columns["article"] = _articles(table, index)
        columns["user"], user_ids = _numbered(table, "user", (*_ANONYMOUS, *settings.anonymous))
        columns["impression"], impression_ids = np.full(len(kinds), NO_IMPRESSION, np.int8), None
        if not (kinds == _SHOWN).any():
            refuse_unused_lists(table, index)
        elif lists or has_ids:
            columns["impression"], impression_ids = _numbered(table, "impression")
        kept = _usable(table, columns, kinds, articles["usable"].to_numpy(), settings, counts)
    if not settings.keep_bots:
        kept &= ~_by_bots(columns["user"], kept, user_ids, counts)
    if not columns["clicked"][kept].any():
        raise InputError(
            f"{table} has no click on any article. Check --clicked-column and --click-values."
        )
    return Events(
        in_time_order(columns, kept, counts), user_ids, impression_ids if has_ids else None
    )


def in_time_order(columns: dict[str, np.ndarray], kept: np.ndarray, counts: Counts) -> pd.DataFrame:
    """The `kept` rows, oldest first and each once. Changes `columns` one by one, to save memory."""

    def select(rows: np.ndarray) -> pd.DataFrame:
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


def _usable(
    table: Table,
    columns: dict[str, np.ndarray],
    kinds: np.ndarray,
    usable_articles: np.ndarray,
    settings: ImportSettings,
    counts: Counts,
) -> np.ndarray:
    """Which rows to keep. Counts the others, with examples, and stops if there are too many."""
    kept = kinds < _IGNORED
    total, remedies = int(kept.sum()), {}

    def count(what: str, wrong: np.ndarray, key: str) -> None:
        rows = ", ".join(map(str, np.flatnonzero(wrong)[:100])) or "-1"
        cells = table.query(f'select "{key}" from cells where rowid in ({rows})')
        counts.add(what, wrong.sum(), ", ".join([*dict.fromkeys(quote(c) for (c,) in cells)][:3]))

    count("events of --ignored-values (left out)", kinds == _IGNORED, "clicked")
    # One wrong clock would otherwise decide where the logs end, and so what dev is.
    future = columns["time"] > time.time() * SECOND + DAY
    unknown = ~np.append(usable_articles, False)[columns["article"]]
    for what, wrong, key, remedy in (
        ("events dated in the future", future, "time", "--time-column"),
        ("events with a placeholder for a time", columns["time"] == NEVER, "time", "--time-column"),
        (
            "events on deleted or unknown articles",
            unknown,
            "article",
            "--article-column and --id-column",
        ),
    ):
        count(what := f"{what} (left out)", wrong & kept, key)
        kept &= ~wrong
        remedies[what] = remedy
    # These enter no impression and no history, but a click among them is still recorded.
    what = "events with neither a reader nor an impression id (in no impression)"
    if columns["clicked"][kept].all():
        what = "clicks of anonymous readers (in no impression)"
    count(
        what, kept & (columns["user"] == NOBODY) & (columns["impression"] == NO_IMPRESSION), "user"
    )
    remedies[what] = "--user-column"
    lost, worst = sum(counts[what] for what in remedies), max(remedies, key=counts.__getitem__)
    if lost > settings.max_dropped * total or 0 < lost == total:
        raise InputError(
            f"{table}: {lost:,} of the {total:,} events cannot be used. {counts[worst]:,} are "
            f"{counts.describe(worst)}. Check {remedies[worst]}, or add --max-dropped 1 to import "
            "the rest."
        )
    return kept


def _by_bots(
    users: np.ndarray, kept: np.ndarray, user_ids: pd.Series, counts: Counts
) -> np.ndarray:
    """Which rows belong to readers with so many events that they would dominate training."""
    events = np.bincount(users[kept & (users != NOBODY)], minlength=len(user_ids))
    typical = np.median(events[events > 0]) if events.any() else 0
    is_bot = events >= max(_BOT_EVENTS, _BOT_SHARE * kept.sum(), _BOT_TIMES_MEDIAN * typical)
    counts.add(
        "events of probable bots (left out; see --keep-bots and --anonymous)",
        events[is_bot].sum(),
        listed(user_ids[is_bot].tolist()),
    )
    return np.append(is_bot, False)[users]


def _numbered(
    table: Table, key: str, missing: tuple[str, ...] = ()
) -> tuple[np.ndarray, pd.Series]:
    """Each row's position among the column's distinct ids, or -1 where it has none, and the ids."""
    codes, spellings = read_ids(table, key)
    spellings = whole_numbers(spellings).str.replace(r"[\t\n\r]", " ", regex=True)
    absent = is_null(spellings) | spellings.str.lower().isin([name.lower() for name in missing])
    numbers, ids = pd.factorize(spellings.mask(absent))
    return numbers.astype(np.int32)[codes], pd.Series(ids)


def _articles(table: Table, index: ArticleIndex) -> np.ndarray:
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


def _kinds_in_lists(table: Table, key: str, separator: str, settings: ImportSettings) -> np.ndarray:
    """Flattens a table of lists, and returns the kind of each new row."""
    _refuse_unlabelled_files(table)
    has_kinds = flatten_lists(table, key, separator)
    kinds = _kinds(table, settings) if has_kinds else np.full(len(table), _CLICK, np.int8)
    codes, roles = table.factorize("role")
    kinds[(roles == CHOSEN).to_numpy()[codes] & (kinds == _SHOWN)] = _REDUNDANT
    kinds[(roles == LISTED).to_numpy()[codes] & (kinds == _CLICK)] = _SHOWN
    return kinds


def _kinds(table: Table, settings: ImportSettings) -> np.ndarray:
    """`_CLICK`, `_SHOWN` or `_IGNORED`, for each row."""
    named = {
        _CLICK: settings.click_values,
        _SHOWN: settings.shown_values,
        _IGNORED: settings.ignored_values,
    }
    if "clicked" not in table:
        if any(named.values()):
            raise InputError("Name the column that holds these values with --clicked-column.")
        return np.full(len(table), _CLICK, np.int8)
    _refuse_unlabelled_files(table)
    codes, distinct = table.factorize("clicked")
    values = distinct.str.lower().str.replace(r"^([01])[.,]0*$", r"\1", regex=True)
    kinds = np.full(len(values), -1, np.int8)
    if not settings.click_values:  # Where 2 is a click, 1 may well be a showing.
        kinds[values.isin([*YES, "click", "clicked"])] = _CLICK
    kinds[values.isin([*NO, "impression", "shown"]) | is_null(values)] = _SHOWN
    for kind, names in named.items():
        lowered = [name.lower() for name in names]
        kinds[values.isin(lowered) | distinct.isin(lowered)] = kind
    table.refuse(
        (kinds < 0)[codes],
        "clicked",
        "has no known meaning. List it in --click-values, --shown-values or "
        "--ignored-values. If every row is a click, add --clicked-column ''.",
    )
    return kinds[codes]


def _refuse_unlabelled_files(table: Table) -> None:
    labelled = [file for file in table.files if "clicked" in file.names]
    for file in table.files:
        if labelled and "clicked" not in file.names:
            raise InputError(
                f"{file.path} has no column {quote(labelled[0].names['clicked'])}, which "
                f"{labelled[0].path} has, so its clicks cannot be told from its other events. "
                "Add the column, or leave the file out."
            )

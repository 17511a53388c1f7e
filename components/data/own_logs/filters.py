"""Which events an import leaves out."""

import time

import numpy as np
import pandas as pd

from components.data.mind.lines import quote
from components.data.own_logs.counts import Counts
from components.data.own_logs.ids import NO_IMPRESSION, NOBODY
from components.data.own_logs.kinds import CLICK, IGNORED, SHOWN
from components.data.own_logs.settings import ImportSettings
from components.data.own_logs.tables.columns import listed
from components.data.own_logs.tables.table import Table
from components.data.own_logs.times import DAY, NEVER, SECOND
from models.errors import InputError

# A bot has at least this many events, this share of all, and this multiple of the median reader's.
_BOT_EVENTS, _BOT_SHARE, _BOT_TIMES_MEDIAN = 30, 0.05, 10
# So is a reader with this share of all events, among at least so many readers.
_DOMINANT_SHARE, _DOMINANT_AMONG = 0.45, 6
_FLAGS_TO_CHECK = {
    "time": "--time-column",
    "article": "--article-column and --id-column",
    "user": "--user-column",
}


def usable_events(
    table: Table,
    columns: dict[str, np.ndarray],
    kinds: np.ndarray,
    usable_articles: np.ndarray,
    settings: ImportSettings,
    counts: Counts,
) -> np.ndarray:
    """Which rows to keep. Counts the others, with examples, and stops if there are too many."""
    _count(table, counts, "events of --ignored-values (left out)", kinds == IGNORED, "clicked")
    kept = (kinds == CLICK) | (kinds == SHOWN)
    total, times, faulty_column = int(kept.sum()), columns["time"], {}
    unknown = ~np.append(usable_articles, False)[columns["article"]]
    for what, wrong, key in (
        # One wrong clock would otherwise decide where the logs end, and so what dev is.
        ("events dated in the future (left out)", times > time.time() * SECOND + DAY, "time"),
        ("events with a placeholder for a time (left out)", times == NEVER, "time"),
        ("events on deleted or unknown articles (left out)", unknown, "article"),
    ):
        _count(table, counts, what, wrong & kept, key)
        kept &= ~wrong
        faulty_column[what] = key

    # These are kept for the record of clicks, but no model is trained on them.
    unattributed = kept & (columns["user"] == NOBODY) & (columns["impression"] == NO_IMPRESSION)
    what = "events with neither a reader nor an impression id (in no impression)"
    if columns["clicked"][kept].all():
        what = "clicks of anonymous readers (in no impression)"
    _count(table, counts, what, unattributed, "user")
    faulty_column[what] = "user"

    lost = sum(counts[what] for what in faulty_column)
    if lost > settings.max_dropped * total or 0 < lost == total:
        worst = max(faulty_column, key=counts.__getitem__)
        override = ", or add --max-dropped 1 to import the rest" if lost < total else ""
        raise InputError(
            f"{table}: {lost:,} of the {total:,} events cannot be used. {counts[worst]:,} are "
            f"{counts.describe(worst)}. Check {_FLAGS_TO_CHECK[faulty_column[worst]]}{override}."
        )
    return kept


def _count(table: Table, counts: Counts, what: str, rows: np.ndarray, key: str) -> None:
    """Count the marked rows, with their first few values of the column `key` as examples."""
    first = ", ".join(map(str, np.flatnonzero(rows)[:100])) or "-1"
    cells = table.query(f'select "{key}" from cells where rowid in ({first})')
    examples = dict.fromkeys(quote(cell or "") for (cell,) in cells)
    counts.add(what, rows.sum(), ", ".join(list(examples)[:3]))


def by_bots(users: np.ndarray, kept: np.ndarray, user_ids: pd.Series, counts: Counts) -> np.ndarray:
    """Which rows are by probable bots: readers with enough events to dominate training."""
    events = np.bincount(users[kept & (users != NOBODY)], minlength=len(user_ids))
    typical = np.median(events[events > 0]) if events.any() else 0
    is_bot = events >= max(_BOT_EVENTS, _BOT_SHARE * kept.sum(), _BOT_TIMES_MEDIAN * typical)
    if np.count_nonzero(events) >= _DOMINANT_AMONG:
        is_bot |= events >= max(_BOT_EVENTS, _DOMINANT_SHARE * kept.sum())
    counts.add(
        "events of probable bots (left out; see --keep-bots and --anonymous)",
        events[is_bot].sum(),
        listed(user_ids[is_bot].tolist()),
    )
    return np.append(is_bot, False)[users]

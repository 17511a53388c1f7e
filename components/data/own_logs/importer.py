"""The import from start to end: read, make impressions, split by time, write."""

import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from components.data.mind.source import CLICKS, METADATA
from components.data.own_logs.articles import read_articles, show_counts
from components.data.own_logs.destination import COUNTS_FILE, replacing_import
from components.data.own_logs.events import NOBODY, Events, read_events
from components.data.own_logs.reads import Reads
from components.data.own_logs.sampled import sampled_impressions
from components.data.own_logs.settings import (
    ARTICLE_TABLE,
    EVENT_TABLE,
    ImportSettings,
    TableFormat,
)
from components.data.own_logs.shown import ImpressionTable, shown_impressions
from components.data.own_logs.tables import Layout, Table, read_table
from components.data.own_logs.times import DAY, SECOND
from components.data.own_logs.writing import write_behaviors, write_news
from components.data.splits import METADATA_COLUMNS
from models.errors import InputError
from serving.files import write_json
from serving.terminal import console, printable

_DEV_SHARE = 0.1


def import_logs(
    events_file: Path, articles_file: Path, out: Path, form: TableFormat, settings: ImportSettings
) -> list[str]:
    """Write `out/train` and, unless `dev_days` is 0, `out/dev`. Returns their names."""
    counts = Counter[str]()
    with replacing_import(out) as folder:
        table = read_articles(_read(articles_file, ARTICLE_TABLE, form), form, counts)
        articles = table[~table["deleted"] & table["title"].notna()].reset_index(drop=True)
        events = read_events(
            _read(events_file, EVENT_TABLE, form), articles["id"], form, settings, counts
        )
        reads, sampled = Reads(events.rows), events.clicks_only
        if sampled:
            splits = _sampled_splits(events, reads, articles, settings, counts)
        else:
            shown = shown_impressions(events, counts)
            parts = _split(shown.rows, settings, counts)
            splits = {name: replace(shown, rows=rows) for name, rows in parts.items()}
        rest = _rest_of_catalog(events, articles, settings, counts)
        show_counts(counts)
        for name, impressions in splits.items():
            _check_usable(name, impressions, sampled)
        for name, impressions in splits.items():
            (split := folder / name).mkdir()
            listed = write_behaviors(split, impressions, reads, events.user_ids, articles["id"])
            # What train lists is fitted on, so only the last split takes what no impression has.
            listed |= rest & (name == list(splits)[-1])
            write_news(split, articles[listed], sampled)
            is_last = name == list(splits)[-1]
            metadata = table if is_last else articles[listed]
            metadata[METADATA_COLUMNS].to_parquet(split / METADATA, index=False)
            clicks = events.rows[events.rows["clicked"]]
            if "dev" in splits:
                in_dev = clicks["time"] // SECOND >= splits["dev"].rows["time"].iloc[0] // SECOND
                clicks = clicks[in_dev == is_last]
            users = np.append(events.user_ids, "")[clicks["user"]]
            clicks = clicks.assign(user=users, article=articles["id"].to_numpy()[clicks["article"]])
            clicks[["user", "article", "time"]].to_parquet(split / CLICKS, index=False)
            console.print(_describe(name, impressions.rows, int(listed.sum())))
            counts[f"impressions in {name}"] = len(impressions.rows)
        write_json(folder / COUNTS_FILE, counts)
    if sampled:
        console.print("The logs hold clicks only: negatives are sampled, and metrics will say so.")
    return list(splits)


def _read(path: Path, layout: Layout, form: TableFormat) -> Table:
    table = read_table(path, layout, form)
    console.print(printable(table.describe()))
    return table


def _sampled_splits(
    events: Events,
    reads: Reads,
    articles: pd.DataFrame,
    settings: ImportSettings,
    counts: Counter[str],
) -> dict[str, ImpressionTable]:
    """Without a history, a click among such negatives can be neither learned nor predicted."""
    anonymous = int((events.rows["user"] == NOBODY).sum())
    if reads.rows.empty:
        raise InputError("Every click is by an anonymous reader. Check --user-column.")
    counts["clicks of anonymous readers (left out)"] = anonymous
    counts["further clicks of a reader on one article (left out)"] = (
        len(events.rows) - anonymous - len(reads.rows)
    )
    published = (articles["published"] * SECOND).to_numpy(np.int64, na_value=0)
    available = np.where(articles["draft"], np.iinfo(np.int64).max, published)
    splits, alone = {}, 0
    for name, clicks in _split(reads.rows, settings, counts).items():
        splits[name] = sampled_impressions(clicks, reads, np.asarray(available), settings)
        alone += len(clicks) - len(splits[name].rows)
    counts["clicks with no fair negative in --within-hours (histories only)"] = alone
    return splits


def _split(
    rows: pd.DataFrame, settings: ImportSettings, counts: Counter[str]
) -> dict[str, pd.DataFrame]:
    """Cuts between whole seconds, since the files have no finer times."""
    kept = rows[rows["time"] >= _window_start(rows, settings)]
    counts["impressions before --keep-days (histories only)"] = len(rows) - len(kept)
    if settings.dev_days == 0:
        return {"train": kept}
    seconds = kept["time"] // SECOND
    if settings.dev_days is None:
        in_dev = seconds >= seconds.iloc[int(len(kept) * (1 - _DEV_SHARE))]
    else:
        in_dev = seconds > seconds.iloc[-1] - settings.dev_days * DAY / SECOND
    if in_dev.all():
        raise InputError(
            f"Nothing is left for train: the impressions, from {_span(kept)}, all fall in dev. "
            "Lower --dev-days, raise --keep-days or export a longer period."
        )
    return {"train": kept[~in_dev], "dev": kept[in_dev]}


def _window_start(rows: pd.DataFrame, settings: ImportSettings) -> float:
    return rows["time"].iloc[-1] - (settings.keep_days or np.inf) * DAY


def _rest_of_catalog(
    events: Events, articles: pd.DataFrame, settings: ImportSettings, counts: Counter[str]
) -> np.ndarray:
    """Which articles to serve even if no impression mentions them."""
    start = _window_start(events.rows, settings)
    seen = articles.index.isin(events.rows.loc[events.rows["time"] >= start, "article"].unique())
    published = articles["published"].to_numpy(float, na_value=np.nan)
    embargoed = (published > time.time()) & ~seen
    counts["articles to be published in the future (left out)"] = int(embargoed.sum())
    drafts = np.isnan(published) & ~np.isnan(published).all() & ~seen
    counts["unread articles with no publication time (left out as drafts)"] = int(drafts.sum())
    return (seen | (published * SECOND >= start) | (start == -np.inf)) & ~embargoed & ~drafts


def _check_usable(name: str, impressions: ImpressionTable, sampled: bool) -> None:
    starts, sizes = (impressions.rows[column].to_numpy() for column in ("start", "size"))
    before = np.append(0, np.cumsum(impressions.clicked, dtype=np.int32))
    clicks = before[starts + sizes] - before[starts]
    if not ((clicks > 0) & (clicks < sizes)).any():
        remedy = (
            "Raise --within-hours: no two readers read different articles that close in time."
            if sampled
            else "Check --impression-column and --clicked-column."
        )
        raise InputError(
            f"No impression in {name} has both a click and an article that was passed over. "
            f"{remedy} Or change --dev-days."
        )


def _describe(name: str, rows: pd.DataFrame, articles: int) -> str:
    return (
        f"{name}: {len(rows):,} impressions of {rows['size'].mean():.1f} candidates on average, "
        f"{articles:,} articles, {_span(rows)}"
    )


def _span(rows: pd.DataFrame) -> str:
    first, last = pd.to_datetime(rows["time"].iloc[[0, -1]], unit="us")
    return f"{first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC"

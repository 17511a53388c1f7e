"""The import from start to end: read, make impressions, split by time, write."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from components.data.own_logs.articles import read_articles
from components.data.own_logs.counts import Counts
from components.data.own_logs.destination import COUNTS_FILE, replacing_import
from components.data.own_logs.events import EventTable, read_events
from components.data.own_logs.ids import NOBODY
from components.data.own_logs.notes import ImportNotes
from components.data.own_logs.reads import Reads
from components.data.own_logs.sampled import sampled_impressions
from components.data.own_logs.settings import ImportSettings, TableFormat
from components.data.own_logs.shown import ImpressionTable, shown_impressions
from components.data.own_logs.times import DAY, SECOND
from components.data.own_logs.writing import SplitWriter, span
from models.errors import InputError
from serving.files import write_json
from serving.terminal import console

_DEV_SHARE = 0.1
_UNGROUPED = "clicks with no fair negative in --within-hours (histories only)"


class Source(NamedTuple):
    """The files of one table, and how they are written."""

    paths: Sequence[Path]
    form: TableFormat


class _Split(NamedTuple):
    impressions: Iterator[ImpressionTable]
    # The split has the clicks from this time until the next split's.
    start: int


def import_logs(
    events_table: Source, articles_table: Source, out: Path, settings: ImportSettings
) -> list[str]:
    """Write `out/train` and, unless `dev_days` is 0, `out/dev`. Returns their names."""
    counts = Counts()
    with replacing_import(out) as folder:
        articles = read_articles(*articles_table, counts)
        events = read_events(*events_table, articles, settings, counts, folder)
        reads, sampled = Reads(events), bool(events.rows["clicked"].all())
        if sampled:
            splits = _sampled_splits(events, reads, articles, settings, counts)
        else:
            splits = _shown_splits(events, settings, counts)
        window_start = _window_start(events.rows["time"].to_numpy(), settings)
        rest = rest_of_catalog(articles, window_start, counts)
        writers = [SplitWriter(folder / name, articles, events.user_ids) for name in splits]
        for writer, split in zip(writers, splits.values(), strict=True):
            writer.write_impressions(split.impressions, reads)
        counts.show()
        dev_start = (
            events.rows["time"].searchsorted(splits["dev"].start) if "dev" in splits else None
        )
        for writer, part in zip(writers, (slice(dev_start), slice(dev_start, None)), strict=False):
            _check_trainable(writer, sampled)
            writer.write_clicks(events.rows[part])
            notes = ImportNotes(sampled=sampled)
            listed = writer.write_articles(notes, rest if writer is writers[-1] else None)
            console.print(writer.describe(listed))
            counts.add(f"impressions in {writer.folder.name}", writer.totals.impressions)
        write_json(folder / COUNTS_FILE, counts)
    if sampled:
        console.print("The logs hold clicks only: negatives are sampled, and metrics will say so.")
    return list(splits)


def rest_of_catalog(articles: pd.DataFrame, window_start: float, counts: Counts) -> np.ndarray:
    """Which articles go into `news.tsv` even if no impression mentions them."""
    published = articles["published"].to_numpy(float, na_value=-np.inf)
    usable, drafts, embargoed = articles["usable"], articles["draft"], published > time.time()
    counts.add(
        "articles to be published in the future (not recommended yet)", (usable & embargoed).sum()
    )
    counts.add(
        "articles with no publication time (drafts, never recommended)", (usable & drafts).sum()
    )
    return np.asarray(usable & ~drafts & ~embargoed & (published * SECOND >= window_start))


def _shown_splits(
    events: EventTable, settings: ImportSettings, counts: Counts
) -> dict[str, _Split]:
    """Build the splits from logs that record which articles were shown."""
    shown = shown_impressions(events, counts)
    parts = _split_by_time(shown.rows["time"].to_numpy(), settings, counts)
    return {name: _Split(shown.batches(part), start) for name, (part, start) in parts.items()}


def _sampled_splits(
    events: EventTable,
    reads: Reads,
    articles: pd.DataFrame,
    settings: ImportSettings,
    counts: Counts,
) -> dict[str, _Split]:
    """Build the splits from logs of clicks only, with sampled negatives.

    Only a known reader's first click on an article becomes an impression.
    """
    if not len(reads.positions):
        raise InputError("Every click is by an anonymous reader. Check --user-column.")
    known = (events.rows["user"] != NOBODY).sum()
    counts.add(
        "further clicks of a reader on one article (in no impression)", known - len(reads.positions)
    )
    # An editor's preview must not make an article a candidate before it is public.
    published = articles["published"].to_numpy(float, na_value=-np.inf)
    available = np.where(articles["draft"] | (published > time.time()), np.inf, published * SECOND)

    def impressions(part: slice) -> Iterator[ImpressionTable]:
        """Yield batches of impressions for a slice of the clicks, and count those left out."""
        clicks = reads.positions[part]
        counts.add(_UNGROUPED, len(clicks))
        for batch in sampled_impressions(events.rows, clicks, reads, available, settings):
            counts.add(_UNGROUPED, -len(batch.rows))
            yield batch

    parts = _split_by_time(events.rows["time"].to_numpy()[reads.positions], settings, counts)
    return {name: _Split(impressions(part), start) for name, (part, start) in parts.items()}


def _split_by_time(
    times: np.ndarray, settings: ImportSettings, counts: Counts
) -> dict[str, tuple[slice, int]]:
    """Each split's part of the sorted times, and its start: a whole second, as in MIND's files."""
    first = int(times.searchsorted(int(max(_window_start(times, settings), times[0]))))
    counts.add("impressions before --keep-days (histories only)", first)
    if settings.dev_days == 0:
        return {"train": (slice(first, None), 0)}
    if settings.dev_days is None:
        dev_second = times[first + int((len(times) - first) * (1 - _DEV_SHARE))] // SECOND
    else:
        dev_second = int(times[-1] // SECOND - settings.dev_days * DAY / SECOND) + 1
    cut = int(times.searchsorted(dev_second * SECOND))
    if cut <= first:
        raise InputError(
            f"Nothing is left for train: the impressions, from {span(times[first], times[-1])}, "
            "all fall in dev. Lower --dev-days, raise --keep-days or export a longer period."
        )
    return {
        "train": (slice(first, cut), 0),
        "dev": (slice(cut, None), times[cut] // SECOND * SECOND),
    }


def _window_start(times: np.ndarray, settings: ImportSettings) -> float:
    """The time `keep_days` before the last of `times`; minus infinity if all are kept."""
    return times[-1] - (settings.keep_days or np.inf) * DAY


def _check_trainable(writer: SplitWriter, sampled: bool) -> None:
    """Raise if no impression of the written split has both a click and a non-click."""
    if not writer.totals.trainable:
        remedy = (
            "Raise --within-hours: no two readers read different public articles so close in time."
            if sampled
            else "Check --impression-column and --clicked-column."
        )
        raise InputError(
            f"No impression in {writer.folder.name} has both a click and a non-click. "
            f"{remedy} Or change --dev-days."
        )

"""Writes an import's splits: MIND's files, and the clicks and articles beside them."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from components.data.mind.news import LAYOUT
from components.data.mind.source import BEHAVIORS, CLICKS, METADATA, NEWS, NOTES
from components.data.mind.writing import id_lists, mind_times, texts, tsv_lines
from components.data.own_logs.events import ROWS_AT_ONCE
from components.data.own_logs.ids import NOBODY
from components.data.own_logs.notes import ImportNotes
from components.data.own_logs.reads import Reads, ranges
from components.data.own_logs.shown import ImpressionTable
from components.data.own_logs.times import SECOND
from components.data.splits import METADATA_COLUMNS, WAITING_TEXT
from components.support.progress import running

_CLICKS_SCHEMA = pa.schema(
    {"user": pa.large_string(), "article": pa.large_string(), "time": pa.int64()}
)


@dataclass
class Totals:
    """What has been written to a split's `behaviors.tsv`."""

    impressions: int = 0
    candidates: int = 0
    # Impressions with both a click and a non-click.
    trainable: int = 0
    first_time: float = np.inf
    last_time: float = -np.inf


class SplitWriter:
    """Writes the files of one split.

    Write the impressions and clicks first: they decide which articles the split lists.
    """

    def __init__(self, folder: Path, articles: pd.DataFrame, user_ids: pd.Series) -> None:
        folder.mkdir()
        self.folder, self.articles, self.totals = folder, articles, Totals()
        self._ids, self._user_ids = texts(articles["id"]), texts(user_ids)
        self._in_impressions = np.zeros(len(articles), bool)
        self._in_clicks = np.zeros(len(articles), bool)

    def write_impressions(self, batches: Iterable[ImpressionTable], reads: Reads) -> None:
        ids = self.articles["id"]
        labelled_ids = texts(pd.concat([ids + "-0", ids + "-1"]))
        with (self.folder / BEHAVIORS).open("wb") as file, running(f"Writing {self.folder.name}"):
            for batch in batches:
                if len(batch.rows):
                    file.write(self._lines(batch, reads, labelled_ids))

    def _lines(self, batch: ImpressionTable, reads: Reads, labelled_ids: pa.Array) -> pa.Buffer:
        """Format a batch as lines of `behaviors.tsv`, and add it to the totals."""
        user, time, start, size = batch.rows[["user", "time", "start", "size"]].to_numpy().T
        history, lengths = reads.histories(user, time)
        places, totals = ranges(start, size), self.totals
        candidates = batch.articles[places]
        self._in_impressions[history] = self._in_impressions[candidates] = True
        if batch.clicked is None:
            entries = self._ids.take(candidates)
        else:
            entries = labelled_ids.take(candidates + len(self._ids) * batch.clicked[places])
            clicks = np.add.reduceat(batch.clicked[places], np.cumsum(size) - size, dtype=int)
            totals.trainable += int(((clicks > 0) & (clicks < size)).sum())
        numbers = totals.impressions + 1 + np.arange(len(user))
        totals.impressions += len(user)
        totals.candidates += len(places)
        totals.first_time = min(totals.first_time, time.min())
        totals.last_time = max(totals.last_time, time.max())
        return tsv_lines(
            texts(batch.rows.get("id", numbers)),
            self._users(user),
            mind_times(time // SECOND),
            id_lists(self._ids.take(history), lengths),
            id_lists(entries, size),
        )

    def write_clicks(self, events: pd.DataFrame) -> None:
        with pq.ParquetWriter(self.folder / CLICKS, _CLICKS_SCHEMA) as file:
            for first in range(0, len(events), ROWS_AT_ONCE):
                rows = events[first : first + ROWS_AT_ONCE]
                user, article, times = rows.loc[rows["clicked"], _CLICKS_SCHEMA.names].to_numpy().T
                self._in_clicks[article] = True
                file.write(
                    pa.table(
                        [self._users(user), self._ids.take(article), times], schema=_CLICKS_SCHEMA
                    )
                )

    def write_articles(self, notes: ImportNotes, rest: np.ndarray | None) -> int:
        """Write `news.tsv`, the notes and the metadata. Return the number in `news.tsv`.

        `rest` is given for the last split, and marks articles to list although no impression
        mentions them. Train takes none unless it is last, because its articles are fitted on.
        """
        news = self.articles[self._in_impressions | (False if rest is None else rest)]
        columns = news.assign(
            title=news["title"].fillna(""), title_entities="[]", abstract_entities="[]"
        )
        (self.folder / NEWS).write_bytes(tsv_lines(*(texts(columns[name]) for name in LAYOUT)))
        published = news.set_index("id")["published"].dropna()
        notes = notes.model_copy(update={"published": published.to_dict()})
        (self.folder / NOTES).write_text(notes.model_dump_json(), encoding="utf-8")
        described = self._in_impressions | self._in_clicks | (rest is not None)
        # The catalog needs the text of what may yet be served: after an embargo, or if restored.
        waiting = self.articles["deleted"] | (self.articles["published"] > time.time()).fillna(
            False
        )
        text = self.articles.loc[waiting, WAITING_TEXT]
        metadata = self.articles.loc[described, METADATA_COLUMNS].join(text)
        metadata.to_parquet(self.folder / METADATA, index=False)
        return len(news)

    def describe(self, articles: int) -> str:
        """One line for the user on what the split holds."""
        totals = self.totals
        return (
            f"{self.folder.name}: {totals.impressions:,} impressions of "
            f"{totals.candidates / totals.impressions:.1f} candidates on average, "
            f"{articles:,} articles, {span(totals.first_time, totals.last_time)}"
        )

    def _users(self, users: np.ndarray) -> pa.Array:
        """The ids of these numbered readers; empty for an anonymous one."""
        return self._user_ids.take(pa.array(users, mask=users == NOBODY)).fill_null("")


def span(first: float, last: float) -> str:
    """Format two times in epoch microseconds as `START to END UTC`."""
    start, end = pd.to_datetime([first, last], unit="us")
    return f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC"

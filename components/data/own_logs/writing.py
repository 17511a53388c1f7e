"""Writes one split in MIND's format."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from components.data.mind.news import LAYOUT
from components.data.mind.source import BEHAVIORS, NEWS, NOTES
from components.data.mind.writing import id_lists, mind_times, texts, tsv_lines
from components.data.own_logs.events import NOBODY
from components.data.own_logs.notes import ImportNotes
from components.data.own_logs.reads import Reads, ranges
from components.data.own_logs.shown import ImpressionTable
from components.data.own_logs.times import SECOND
from components.support.progress import track

_ROWS_AT_ONCE = 20_000


def write_behaviors(
    folder: Path,
    impressions: ImpressionTable,
    reads: Reads,
    users: pd.Index,
    article_ids: pd.Series,
) -> np.ndarray:
    """Returns, for each article, whether the file mentions it."""
    ids, user_ids = texts(article_ids), texts(users)
    labelled_ids = texts(pd.concat([article_ids + "-0", article_ids + "-1"]))
    mentioned = np.zeros(len(ids), bool)
    with (folder / BEHAVIORS).open("wb") as file:
        for first in track(
            range(0, len(impressions.rows), _ROWS_AT_ONCE), f"Writing {folder.name}"
        ):
            rows = impressions.rows[first : first + _ROWS_AT_ONCE]
            user, time, start, size = rows[["user", "time", "start", "size"]].to_numpy().T
            history, lengths = reads.histories(user, time)
            places = ranges(start, size)
            candidates = impressions.articles[places]
            mentioned[history] = mentioned[candidates] = True
            lines = tsv_lines(
                texts(rows.get("id", np.arange(len(rows)) + first + 1)),
                user_ids.take(pa.array(user, mask=user == NOBODY)).fill_null(""),
                mind_times(time // SECOND),
                id_lists(ids.take(history), lengths),
                id_lists(
                    labelled_ids.take(candidates + len(ids) * impressions.clicked[places]), size
                ),
            )
            file.write(lines)
    return mentioned


def write_news(folder: Path, articles: pd.DataFrame, sampled: bool) -> None:
    columns = articles.reindex(columns=list(LAYOUT), fill_value="")
    (folder / NEWS).write_bytes(tsv_lines(*(texts(columns[name]) for name in LAYOUT)))
    published = articles.set_index("id")["published"].dropna()
    notes = ImportNotes(
        sampled=sampled, published=dict(zip(published.index, published.tolist(), strict=True))
    )
    (folder / NOTES).write_text(notes.model_dump_json(), encoding="utf-8")

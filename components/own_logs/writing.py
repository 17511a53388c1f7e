"""Writes one split in MIND's format."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from components.mind.news import LAYOUT
from components.mind.source import BEHAVIORS, NEWS, NOTES
from components.own_logs.events import NOBODY
from components.own_logs.notes import ImportNotes
from components.own_logs.reads import Reads, ranges
from components.own_logs.shown import Impressions
from components.own_logs.times import SECOND
from components.progress import track

_ROWS_AT_ONCE = 20_000


def write_behaviors(
    folder: Path, impressions: Impressions, reads: Reads, users: pd.Index, article_ids: pd.Series
) -> np.ndarray:
    """Returns, for each article, whether the file mentions it."""
    ids, user_ids = _texts(article_ids), _texts(users)
    labelled_ids = _texts(pd.concat([article_ids + "-0", article_ids + "-1"]))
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
            lines = _lines(
                _texts(rows.get("id", np.arange(len(rows)) + first + 1)),
                user_ids.take(pa.array(user, mask=user == NOBODY)).fill_null(""),
                _mind_times(time),
                _lists(ids.take(history), lengths),
                _lists(
                    labelled_ids.take(candidates + len(ids) * impressions.clicked[places]), size
                ),
            )
            file.write(lines)
    return mentioned


def write_news(folder: Path, articles: pd.DataFrame, sampled: bool) -> None:
    columns = articles.reindex(columns=list(LAYOUT), fill_value="")
    (folder / NEWS).write_bytes(_lines(*(_texts(columns[name]) for name in LAYOUT)))
    published = articles.set_index("id")["published"].dropna()
    notes = ImportNotes(
        sampled=sampled, published=dict(zip(published.index, published.tolist(), strict=True))
    )
    (folder / NOTES).write_text(notes.model_dump_json(), encoding="utf-8")


def _mind_times(times: np.ndarray) -> pa.Array:
    """In UTC, as in 11/9/2019 9:05:58 AM."""
    seconds, places = np.unique(times // SECOND, return_inverse=True)
    texts = pc.strftime(pa.array(seconds, pa.timestamp("s")), "%m/%d/%Y %I:%M:%S %p")
    return _texts(pc.replace_substring_regex(texts, r"(^|[/ ])0", r"\1")).take(places)


def _lists(values: pa.Array, lengths: np.ndarray, separator: str = " ") -> pa.Array:
    lists = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths)), values)
    return pc.binary_join(lists, _text(separator))


def _lines(*columns: pa.Array) -> pa.Buffer:
    rows = pc.binary_join_element_wise(*columns, _text("\t"))
    ended = pa.concat_arrays([rows, _texts([""])])
    return _lists(ended, np.array([len(ended)]), "\n")[0].as_buffer()


def _texts(values: object) -> pa.Array:
    return pa.table({"values": values})[0].cast(pa.large_string()).combine_chunks()


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())

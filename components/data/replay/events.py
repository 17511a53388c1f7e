"""EventGen's folder, and the requests and signals that are made from it."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from components.data.evaluation.impressions import id_lists
from components.data.impressions import listed_ids
from components.data.mind.writing import id_lists as joined_ids
from components.data.mind.writing import texts
from models.features.live.event_log import HISTORY_DEPTH, Articles, EventLog, Events, Requests
from models.features.live.signals import compute_signals
from serving.lists.shortlist import Shortlister

EVENTS_FILE, SETTINGS_FILE = "events.npz", "signals.json"
ARTICLES_FILE, USERS_FILE, CLICKS_FILE = "articles.parquet", "users.parquet", "clicks.parquet"
# Bounds the memory that computing signals takes.
CANDIDATES_AT_ONCE = 20_000


class Replay:
    """The events of one or more splits.

    Its methods take frames with the columns of impressions: `user`, `time`, `history` and, where
    needed, `candidates`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Row 0 is padding. The columns are `id`, `title`, `listed` and those of `Articles`.
        self.articles = pd.read_parquet(folder / ARTICLES_FILE)
        self.article_ids = pa.array(self.articles["id"], pa.large_string())
        self._article_index = pd.Index(self.articles["id"], dtype=object)
        self._user_index = pd.Index(pd.read_parquet(folder / USERS_FILE)["id"], dtype=object)

    @cached_property
    def log(self) -> EventLog:
        """The stored showings and clicks, loaded into an `EventLog`."""
        columns = Articles(*(self.articles[name].to_numpy() for name in Articles._fields))
        log = EventLog(columns, json.loads((self.folder / SETTINGS_FILE).read_text())["delay"])
        stored = self.events()
        shown, clicks = (
            Events(*(stored[f"{kind}_{name}"] for name in Events._fields))
            for kind in ("shown", "click")
        )
        log.add(shown, stored["list_sizes"], clicks)
        return log

    def events(self) -> Mapping[str, np.ndarray]:
        """Load the event arrays: `shown_FIELD` and `click_FIELD` of `Events`, and `list_sizes`."""
        return np.load(self.folder / EVENTS_FILE)

    @property
    def has_showings(self) -> bool:
        return len(self.events()["list_sizes"]) > 0

    def sampled_clicks(self) -> pd.DataFrame:
        """A sample of the last split's clicks in time order, with `clicked`, the article's id."""
        return pd.read_parquet(self.folder / CLICKS_FILE)

    def numbers(self, ids: pa.Array | pd.Series) -> np.ndarray:
        """The number of each article id; 0 for an unknown one."""
        encoded = pc.dictionary_encode(pa.array(ids) if isinstance(ids, pd.Series) else ids)
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        distinct = self._article_index.get_indexer(encoded.dictionary.to_pylist())
        return np.maximum(distinct, 0)[encoded.indices.to_numpy()]

    def joined(self, lists: Sequence[np.ndarray]) -> list[str]:
        """Each list of articles as its ids, separated by spaces."""
        ids = texts(self.article_ids.take(np.concatenate(lists)))
        return joined_ids(ids, np.array([*map(len, lists)])).to_pylist()

    def requests(self, frame: pd.DataFrame) -> Requests:
        """Convert a frame of impressions to `Requests`.

        Each history is the reader's logged clicks before that time, and then `history`.
        """
        ids, rows = listed_ids(frame["history"])
        age = rows.searchsorted(rows, "right") - 1 - np.arange(len(rows))
        kept = age < HISTORY_DEPTH
        older = np.zeros((len(frame), age[kept].max(initial=0) + 1), np.int32)
        older[rows[kept], age[kept]] = self.numbers(ids)[kept]
        users = np.maximum(self._user_index.get_indexer(frame["user"].tolist()), 0)
        return self.log.requests(users, frame["time"].to_numpy(np.int64), older)

    def shortlists(
        self, requests: Requests, size: int, retrieved: Sequence[np.ndarray] = ()
    ) -> list[np.ndarray]:
        """Build a shortlist for each request. `retrieved` has the retriever's picks for each."""
        shortlist, allowed = Shortlister(self.log), self.articles["listed"].to_numpy()
        return [
            shortlist(requests.select(slice(row, row + 1)), size, allowed, own)
            for row, own in enumerate(retrieved or np.zeros((len(requests.times), 0)))
        ]

    def with_signals(
        self, frame: pd.DataFrame, shortlists: bool = False
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """`frame` with the histories of `requests`, and the signals of its candidates."""
        requests = self.requests(frame)
        ids, counts = id_lists(frame["candidates"])
        candidates, bounds = self.numbers(ids), np.append(0, np.cumsum(counts))
        firsts = np.unique(
            np.append(0, bounds.searchsorted(range(0, bounds[-1], CANDIDATES_AT_ONCE)))
        )
        parts = [
            compute_signals(
                self.log,
                requests.select(slice(first, end)),
                candidates[bounds[first] : bounds[end]],
                counts[first:end],
                shortlists,
            )
            for first, end in zip(firsts, [*firsts[1:], len(frame)], strict=True)
        ]
        histories = self.joined([row[row > 0][::-1] for row in requests.history])
        return frame.assign(history=histories), np.concatenate(parts)


def with_signal_bytes(frame: pd.DataFrame, signals: np.ndarray) -> pd.DataFrame:
    """`frame` with the column `signals`, as a live model's signatures take it."""
    lists = np.split(signals, np.cumsum(id_lists(frame["candidates"])[1])[:-1])
    return frame.assign(signals=[each.astype("<f4").tobytes() for each in lists])


def open_replay(folder: Path) -> Replay:
    """A `Replay` that each process indexes only once."""
    return _open(folder.absolute(), (folder / EVENTS_FILE).stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _open(folder: Path, written_at: int) -> Replay:
    """Load and cache a `Replay`. `written_at` keeps a worker from reusing an earlier run's."""
    return Replay(folder)

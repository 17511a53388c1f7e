"""A replica's copy of the events, indexed for the signals."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from models.features.live.event_log import ALL, EventLog, Events
from models.features.live.timeline import NEVER
from serving.api.article_index import ArticleIndex
from serving.api.erasure import Erasures
from serving.api.tables import CLICK, MICROSECONDS
from serving.lists.shortlist import Shortlister

_LATEST_CLICKS = 20_000


class EventBatch(NamedTuple):
    """Stored events as arrays, which refer to `readers` and `articles` by position."""

    last_number: int
    readers: list[str]  # hashes; empty for anonymous
    articles: list[str]
    shown: Events
    list_sizes: np.ndarray
    clicks: Events


def to_batch(events: pd.DataFrame, erasures: Erasures) -> EventBatch | None:
    """Convert the rows of `read_events` to arrays; None if there are none."""
    if events.empty:
        return None
    (users, readers), (numbers, ids) = (
        pd.factorize(events[name]) for name in ("reader", "article")
    )
    times = events["time"].to_numpy(np.int64) // MICROSECONDS
    clicked = (events["kind"] == CLICK).to_numpy(bool)
    # An editor's choice says nothing about the article, and is not in the training logs either.
    shown = ~clicked & ~events["pinned"].to_numpy(bool)
    lists = pd.factorize(events["list"])[0]
    keys = pd.DataFrame({"user": users, "list": np.where(lists < 0, -times, lists)})[shown]
    sizes = keys.groupby(["user", "list"])["user"].transform("size").to_numpy()
    every = Events(users, numbers, times)
    return EventBatch(
        int(events["number"].iloc[-1]),
        [reader and erasures.hash_of(reader) for reader in readers.tolist()],
        ids.tolist(),
        every.select(shown),
        sizes,
        every.select(clicked),
    )


class Activity:
    """The event log, with readers known only by a keyed hash of their id."""

    def __init__(self, articles: ArticleIndex, delay: int, erasures: Erasures) -> None:
        self.log = EventLog(articles.for_signals, delay)
        self.shortlister = Shortlister(self.log)
        self.erasures, self.last_number = erasures, 0
        self._readers, self._next_reader = {"": 0}, 1

    def reader_number(self, reader: str | None) -> int:
        """The reader's number in the event log; 0 for an anonymous or unknown reader."""
        return self._readers.get(self.erasures.hash_of(reader), 0) if reader else 0

    def add(self, batch: EventBatch, numbers: np.ndarray) -> None:
        """Add a batch of events to the log.

        `numbers` are those of `batch.articles`, which the log must already have.
        """
        for reader in batch.readers:
            if self._readers.setdefault(reader, self._next_reader) == self._next_reader:
                self._next_reader += 1
        readers = np.array([self._readers[reader] for reader in batch.readers])
        shown, clicks = (
            Events(readers[events.users], numbers[events.articles], events.times)
            for events in (batch.shown, batch.clicks)
        )
        self.log.add(shown, batch.list_sizes, clicks)
        self.last_number = batch.last_number

    def add_undated(self, articles: ArticleIndex, numbers: np.ndarray) -> None:
        """Let undated articles of the logs be candidates even if none of their events is stored."""
        numbers = numbers[
            (articles.published[numbers] == NEVER) & (articles.last_seen[numbers] != NEVER)
        ]
        seen = Events(np.zeros_like(numbers), numbers, articles.last_seen[numbers])
        self.log.add(seen, np.ones_like(numbers), seen.select(slice(0)))

    def forget(self, erasures: Erasures) -> bool:
        """Drop the readers who have been erased since the last call. Returns whether any was."""
        if erasures is self.erasures:
            return False
        new: Iterable[tuple[str, int]] = erasures.times.items() - self.erasures.times.items()
        self.erasures = erasures
        return any([self._readers.pop(hashed, 0) for hashed, _ in new])  # noqa: C419 (pops all)

    def most_read(self, now: int, seconds: int) -> tuple[np.ndarray, np.ndarray]:
        """The articles clicked in the last `seconds`, most read first, with their counts."""
        articles, times = self.log.clicks.overall.latest(np.array([ALL]), now, _LATEST_CLICKS)
        found, counts = np.unique(
            articles[(times >= now - seconds) & (articles > 0)], return_counts=True
        )
        order = np.argsort(-counts, kind="stable")
        return found[order], counts[order]

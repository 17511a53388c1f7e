"""Who first read what, and when: the source of every history."""

import numpy as np
import pandas as pd

from components.data.own_logs.events import NOBODY
from models.settings import HISTORY_LENGTH


class Reads:
    """Each known reader's first click on each article. A reload is not a second interest."""

    def __init__(self, events: pd.DataFrame) -> None:
        clicks = events[events["clicked"] & (events["user"] != NOBODY)]
        self.rows = clicks.drop_duplicates(["user", "article"])[["user", "article", "time"]]
        users, articles, self._times = (self.rows[name].to_numpy() for name in self.rows)
        self._pairs = pd.Index(_pair(users, articles))
        # A click's place in time is small enough to share one sorted key with its reader.
        places = np.argsort(users, kind="stable")
        self._keys, self._articles = _pair(users[places], places), articles[places]

    def histories(self, users: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The newest articles read strictly before each time, end to end, and their numbers."""
        ends = self._keys.searchsorted(_pair(users, self._times.searchsorted(times)))
        starts = self._keys.searchsorted(_pair(users, np.zeros_like(users)))
        lengths = np.minimum(ends - starts, HISTORY_LENGTH)
        return self._articles[ranges(ends - lengths, lengths)], lengths

    def has_read(self, users: np.ndarray, articles: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Whether each reader had clicked that article by that time."""
        places = self._pairs.get_indexer(_pair(users, articles))
        return (places >= 0) & (self._times[places] <= times)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, end to end."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def _pair(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    # An odd factor, not a shift, so that hashing spreads the pairs.
    return high.astype(np.int64) * 4_294_967_311 + low

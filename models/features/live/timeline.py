"""An index of timed events by integer key, which answers questions about any past moment."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

# Times are whole epoch seconds, stored in the low bits of an int64.
_BITS = 32
END_OF_TIME = 2**_BITS - 1
# The time of an event that has not happened.
NEVER = 0
# Each segment is at least this many times the size of the next, so there are few to search.
_GROWTH = 8


def pair(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Pack two integers into one int64 that sorts like them. `second` is 0 to 2**32 - 1."""
    return (np.asarray(first, np.int64) << _BITS) + np.asarray(second)


class Timeline:
    """Events with a key, a time and, optionally, a value from 1 up.

    Events may be added at any time and in any order. Every query is vectorised, takes logarithmic
    time, and sees only the events strictly before its own time.
    """

    def __init__(self) -> None:
        self._segments: list[_Segment] = []

    def add(self, keys: ArrayLike, times: np.ndarray, values: np.ndarray | None = None) -> None:
        """Add events, merging the newest segments to keep their number small."""
        if not len(times):
            return
        keys = np.broadcast_to(np.asarray(keys, np.int64), times.shape)
        while self._segments and len(self._segments[-1].stamps) < _GROWTH * len(times):
            older = self._segments.pop()
            keys = np.concatenate([older.keys[older.stamps >> _BITS], keys])
            times = np.concatenate([older.stamps & END_OF_TIME, times])
            values = None if values is None else np.concatenate([older.values, values])
        self._segments.append(_Segment(keys, times, values))

    def count(self, keys: ArrayLike, before: ArrayLike) -> np.ndarray:
        """How many events each key has had. `before` may have extra leading axes."""
        total = np.zeros(np.broadcast_shapes(np.shape(keys), np.shape(before)), np.int64)
        for segment in self._segments:
            start, end = segment.span(keys, before)
            total += end - start
        return total

    def count_within(self, keys: ArrayLike, before: np.ndarray, spans: ArrayLike) -> np.ndarray:
        """`[spans, keys]`: how many events each key had in the last so many seconds."""
        counts = self.count(keys, before - np.append(0, spans)[:, None])
        return counts[0] - counts[1:]

    def sum_within(self, keys: np.ndarray, before: np.ndarray, spans: ArrayLike) -> np.ndarray:
        """`[spans, keys]`: the sum of each key's values in the last so many seconds."""
        edges = before - np.append(0, spans)[:, None]
        sums = np.zeros(edges.shape, np.int64)
        for segment in self._segments:
            sums += segment.running_sum[segment.span(keys, edges)[1]]
        return sums[0] - sums[1:]

    def values(self, key: int, before: int) -> np.ndarray:
        """The values of all the events of one key, in no set order."""
        parts = [each.values[slice(*each.span(key, before))] for each in self._segments]
        return np.concatenate([np.zeros(0, np.int32), *parts])

    def last_time(self, keys: ArrayLike, before: ArrayLike) -> np.ndarray:
        """The time of each key's latest event, or `NEVER`."""
        last = np.full(np.broadcast_shapes(np.shape(keys), np.shape(before)), NEVER)
        for segment in self._segments:
            start, end = segment.span(keys, before)
            times = np.where(end > start, segment.stamps[end - 1] & END_OF_TIME, NEVER)
            last = np.maximum(last, times)
        return last

    def latest(self, keys: ArrayLike, before: ArrayLike, most: int) -> tuple[np.ndarray, ...]:
        """The values and times of each key's last `most` events: newest first, padded with 0."""
        found = [np.zeros((np.size(keys), 0), np.int64)]
        for segment in self._segments:
            start, end = segment.span(keys, before)
            ages = np.arange(min((end - start).max(initial=0), most))
            places = np.maximum(end[:, None] - 1 - ages, 0)
            # One number for both, to sort by. The shift leaves the sign bit clear.
            events = ((segment.stamps[places] & END_OF_TIME) << _BITS - 1) + segment.values[places]
            found.append(np.where(ages < (end - start)[:, None], events, 0))
        events = np.concatenate(found, axis=1)
        if len(self._segments) > 1:
            events = -np.sort(-events, axis=1)[:, :most]
        return events & END_OF_TIME >> 1, events >> _BITS - 1


class _Segment:
    """Events sorted by key, time and value. A stamp is `pair(rank of the key, time)`."""

    def __init__(self, keys: np.ndarray, times: np.ndarray, values: np.ndarray | None) -> None:
        self.keys, ranks = np.unique(keys, return_inverse=True)
        self.stamps = pair(ranks, times)
        if values is None:
            self.stamps.sort()
        else:
            order = np.lexsort((values, self.stamps))
            self.stamps, self.values = self.stamps[order], values[order].astype(np.int32)
        self.starts = np.append(0, np.cumsum(np.bincount(ranks)))

    @cached_property
    def running_sum(self) -> np.ndarray:
        """The cumulative sum of the events' values, starting with 0."""
        return np.append(0, np.cumsum(self.values, dtype=np.int64))

    def span(self, keys: ArrayLike, before: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Where each key's events start, and where those before the given time end."""
        keys = np.asarray(keys)
        ranks = self.keys.searchsorted(keys)
        known = self.keys.take(ranks, mode="clip") == keys
        limits = pair(ranks, np.maximum(before, 0) * known)
        return self.starts[ranks], self.stamps.searchsorted(limits)

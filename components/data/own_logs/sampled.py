"""Impressions from logs that hold clicks only.

Drawing negatives for each click on its own gives the click away: a list holds a popular article
only once, so it is the click more often than it is any one negative. Instead, clicks that are
close in time form groups, and each click in a group gets the group's articles as its candidates.
Every candidate of a list is then the click exactly once, and any ranking that ignores the reader,
by age, popularity or anything else, has an AUC of exactly 0.5.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from components.data.own_logs.reads import Reads, ranges
from components.data.own_logs.settings import ImportSettings
from components.data.own_logs.shown import ImpressionTable
from components.data.own_logs.times import HOUR

# Groups form within this many consecutive clicks, whose data fits in the CPU's cache.
_CLICKS_AT_ONCE = 8_000
# How far, in clicks, each attempt looks for a partner. The nearest are tried first.
_REACHES = (4, 16, 16, 64, 64, 256)


def sampled_impressions(
    events: pd.DataFrame,
    positions: np.ndarray,
    reads: Reads,
    available: np.ndarray,
    settings: ImportSettings,
) -> Iterator[ImpressionTable]:
    """An impression for each click at `positions` that finds a group, a batch at a time.

    `available` is the time from which each article may be a candidate.
    """
    random = np.random.default_rng(settings.seed)
    for batch in np.array_split(positions, len(positions) // _CLICKS_AT_ONCE + 1):
        clicks = events.take(batch)
        groups = _Grouping(clicks, reads, available, settings).run(random)
        all_sizes = np.bincount(groups)
        kept = all_sizes[groups] > 1
        sizes = all_sizes[groups[kept]]
        members = np.argsort(groups + random.random(len(groups)))
        listed = clicks["article"].to_numpy()[members]
        articles = listed[ranges((np.cumsum(all_sizes) - all_sizes)[groups[kept]], sizes)]
        rows = clicks[kept].assign(start=np.cumsum(sizes) - sizes, size=sizes)
        yield ImpressionTable(
            rows, articles, articles == np.repeat(rows["article"].to_numpy(), sizes)
        )


class _Grouping:
    """Pairs the clicks, then the pairs, and so on, so that nearly every click finds some group."""

    def __init__(
        self, clicks: pd.DataFrame, reads: Reads, available: np.ndarray, settings: ImportSettings
    ) -> None:
        self.articles, self.times = (clicks[name].to_numpy() for name in ("article", "time"))
        self.available, self.settings = available, settings
        self.users, users = pd.factorize(clicks["user"].to_numpy())
        wanted = np.zeros(len(available), bool)
        wanted[self.articles] = True
        # Only these reads can matter, and they are few enough to look up quickly.
        readers, articles, self.read_times = reads.among(users, wanted, self.times[-1])
        self.read = pd.Index(readers * len(available) + articles)
        # A group is numbered by one of its clicks, whose row of `members` lists them all.
        self.sizes = np.ones(len(clicks), np.int64)
        self.members = np.zeros((len(clicks), settings.candidates), np.int32)
        self.members[:, 0] = np.arange(len(clicks))

    def run(self, random: np.random.Generator) -> np.ndarray:
        """Group the clicks, and return each click's group number."""
        most = 1
        while most < self.settings.candidates:
            most = min(2 * most, self.settings.candidates)
            for reach in _REACHES:
                growing = np.flatnonzero((self.sizes > 0) & (self.sizes < most))
                growing = growing[np.argsort(growing + random.random(len(growing)) * reach)]
                self._merge(growing[:-1:2], growing[1::2], most)
        groups, places = np.nonzero(np.arange(most) < self.sizes[:, None])
        return groups[np.argsort(self.members[groups, places])]

    def _merge(self, left: np.ndarray, right: np.ndarray, most: int) -> None:
        """Join each pair of groups that has at most `most` clicks, all compatible."""
        fits = self.sizes[left] + self.sizes[right] <= most
        left, right = left[fits], right[fits]
        crossings = self.sizes[left] * self.sizes[right]
        pair = np.repeat(np.arange(len(left)), crossings)
        row, column = np.divmod(ranges(np.zeros_like(left), crossings), self.sizes[right][pair])
        ours, theirs = self.members[left[pair], row], self.members[right[pair], column]
        clashes = ~(self._could_click(ours, theirs) & self._could_click(theirs, ours))
        compatible = np.bincount(pair[clashes], minlength=len(left)) == 0
        left, right = left[compatible], right[compatible]

        moved = self.sizes[right]
        self.members[np.repeat(left, moved), ranges(self.sizes[left], moved)] = self.members[
            np.repeat(right, moved), ranges(np.zeros_like(right), moved)
        ]
        self.sizes[left] += moved
        self.sizes[right] = 0

    def _could_click(self, clicks: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Whether each click could as well have been on the other's article.

        Not if its reader has read that article. This rules out one reader's two clicks, and two
        clicks on one article.
        """
        times, articles = self.times[clicks], self.articles[others]
        reads = self.read.get_indexer(self.users[clicks] * len(self.available) + articles)
        return (
            (times - self.times[others] <= self.settings.within_hours * HOUR)
            & (self.available[articles] <= times)
            & ((reads < 0) | (self.read_times[reads] > times))
        )

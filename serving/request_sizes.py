"""Splits many readers into requests that stay within the serving limits."""

from collections.abc import Iterable, Iterator

from serving.settings import MAX_READERS, MAX_TOTAL_CANDIDATES, MAX_TOTAL_HISTORY


def count_ids(lists: Iterable[str | bytes]) -> list[int]:
    """The number of ids in each space-separated list."""
    return [len(ids.split()) for ids in lists]


def split_readers(history_sizes: Iterable[int], candidate_sizes: Iterable[int]) -> Iterator[slice]:
    """Consecutive slices of the readers, each as long as one request allows."""
    first = end = history = candidates = 0
    for clicks, shown in zip(history_sizes, candidate_sizes, strict=True):
        history, candidates = history + clicks, candidates + shown
        over = history > MAX_TOTAL_HISTORY or candidates > MAX_TOTAL_CANDIDATES
        if end > first and (over or end - first == MAX_READERS):
            yield slice(first, end)
            first, history, candidates = end, clicks, shown
        end += 1
    if end > first:
        yield slice(first, end)

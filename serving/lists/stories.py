"""Groups the articles that are nearly the same report, by the words of their titles."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

# The least cosine between two titles' words, weighted by rarity, and the fewest shared words.
MIN_SIMILARITY = 0.42
MIN_SHARED_WORDS = 3
# A word in more titles than this is not compared. It says little, and the work stays linear.
MAX_TITLES_A_WORD = 200
_TITLES_AT_ONCE = 4096
# A character of Chinese or Japanese, which have no spaces, or else a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")
# Words are compared by their first letters, which ignores most endings. Numbers are kept whole.
_STEM_LENGTH = 6


def story_numbers(titles: Iterable[str]) -> np.ndarray:
    """A number for each title, which the titles of one story share."""
    words = [_stems(title) for title in titles]
    # A title without words is like no other.
    keys = pd.Series([" ".join(own) or number for number, own in enumerate(words)], dtype=object)
    distinct = [words[number] for number in keys.drop_duplicates().index]
    if not distinct:
        return np.zeros(0, np.int32)
    return _star_clusters(_similar_pairs(distinct))[pd.factorize(keys)[0]]


def _stems(title: str) -> tuple[str, ...]:
    words = _WORD.findall(title.casefold())
    return tuple(sorted({word[:_STEM_LENGTH] if word.isalpha() else word for word in words}))


def _star_clusters(similar: sparse.csr_array) -> np.ndarray:
    """Number the stories: the title with most similar titles groups them, then the next.

    Connected components would chain titles that follow a template into one large story.
    """
    stories, degrees = np.full(similar.shape[0], -1, np.int32), np.diff(similar.indptr)
    for centre in np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees > 1)]:
        if stories[centre] < 0:
            members = similar.indices[similar.indptr[centre] : similar.indptr[centre + 1]]
            stories[members[stories[members] < 0]] = centre
    return np.where(stories < 0, np.arange(len(stories), dtype=np.int32), stories)


def _similar_pairs(titles: list[tuple[str, ...]]) -> sparse.csr_array:
    """A sparse matrix of which titles, given as their words, are alike enough to be one story."""
    rows = np.repeat(np.arange(len(titles)), [len(words) for words in titles])
    columns, vocabulary = pd.factorize(np.array([w for words in titles for w in words], object))
    frequency = np.bincount(columns)[columns]
    weights = np.log1p(len(titles) / frequency)
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
    kept = frequency <= MAX_TITLES_A_WORD
    shape = len(titles), len(vocabulary)
    vectors = sparse.csr_array((weights[kept], (rows[kept], columns[kept])), shape)
    present = vectors.sign()
    parts = (slice(start, start + _TITLES_AT_ONCE) for start in range(0, shape[0], _TITLES_AT_ONCE))
    return sparse.vstack(
        [
            (vectors[part] @ vectors.T >= MIN_SIMILARITY)
            * (present[part] @ present.T >= MIN_SHARED_WORDS)
            for part in parts
        ],
        format="csr",
    )

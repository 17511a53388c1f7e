from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from components.data.text.embedding_cache import EmbeddingCache
from models.errors import InputError


def texts(numbers):
    return [str(number).encode() for number in numbers]


def add(cache, numbers):
    cache.add(texts(numbers), np.outer(numbers, np.ones(384)))


def stored(cache, numbers):
    """Those of `numbers` that the cache has, each checked to have its own vector."""
    found = cache.get(texts(numbers))
    assert all(vector.tolist() == [int(text)] * 384 for text, vector in found.items())
    return sorted(map(int, found))


def test_it_returns_only_what_is_asked_and_reading_writes_nothing(tmp_path):
    cache = EmbeddingCache(path := tmp_path / "cache")
    assert stored(cache, [1]) == [] and not path.exists()
    add(cache, range(10))
    before = path.read_bytes()
    assert stored(EmbeddingCache(path), [3, 7, 7, 12]) == [3, 7]
    assert path.read_bytes() == before


def test_the_oldest_texts_are_dropped_and_the_file_stops_growing(tmp_path):
    cache, sizes = EmbeddingCache(path := tmp_path / "cache", max_texts=150), []
    for start in range(0, 1000, 100):
        add(cache, range(max(start - 20, 0), start + 100))
        sizes.append(path.stat().st_size)
    assert stored(cache, range(1000)) == list(range(850, 1000))
    assert sizes[-1] == sizes[3]


def test_concurrent_readers_see_each_addition_whole_or_not_at_all(tmp_path):
    def work(worker):
        cache = EmbeddingCache(tmp_path / "cache")
        for start in range(worker % 2 * 20, 200, 40):
            add(cache, range(start, start + 20))
            assert len(stored(cache, range(200))) % 20 == 0

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert stored(EmbeddingCache(tmp_path / "cache"), range(200)) == list(range(200))


def test_a_damaged_file_is_named(tmp_path):
    (path := tmp_path / "cache").write_text("not a database " * 100)
    with pytest.raises(InputError, match=f"{path}.*safe to delete"):
        stored(EmbeddingCache(path), [1])

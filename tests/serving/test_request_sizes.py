import numpy as np
import pytest

from serving.request_sizes import count_ids, split_readers
from serving.settings import (
    MAX_CANDIDATES,
    MAX_HISTORY,
    MAX_READERS,
    MAX_TOTAL_CANDIDATES,
    MAX_TOTAL_HISTORY,
)


@pytest.mark.parametrize("most", [(50, 50), (MAX_HISTORY, 50), (50, MAX_CANDIDATES)])
def test_each_request_is_as_full_as_the_limits_allow(most):
    history, candidates = np.random.default_rng(0).integers(most, size=(1000, 2)).T

    def fits(part):
        return (
            len(history[part]) <= MAX_READERS
            and history[part].sum() <= MAX_TOTAL_HISTORY
            and candidates[part].sum() <= MAX_TOTAL_CANDIDATES
        )

    parts = list(split_readers(history, candidates))
    assert [number for part in parts for number in range(1000)[part]] == list(range(1000))
    assert all(map(fits, parts))
    assert not any(fits(slice(part.start, part.stop + 1)) for part in parts[:-1])


def test_no_readers_need_no_request():
    assert list(split_readers([], [])) == []


def test_ids_are_counted_whatever_the_spacing():
    assert count_ids(["", " a  b ", "a"]) == [0, 2, 1]

import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from models.features.history import newest_clicks


def clicks_of(histories):
    return newest_clicks(tf.ragged.constant(histories, tf.int32, ragged_rank=1)).numpy().tolist()


def test_of_80_clicks_the_newest_50_count_newest_first():
    assert clicks_of([list(range(1, 81))]) == [list(range(80, 30, -1))]


def test_unknown_articles_use_up_none_of_the_50():
    assert clicks_of([[7, *[0] * 60, 8]]) == [[8, 7]]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.lists(st.integers(0, 9), max_size=70), min_size=1, max_size=4))
def test_each_reader_gets_their_own_clicks_or_the_placeholder(histories):
    expected = [[row for row in reversed(each) if row][:50] or [0] for each in histories]
    width = max(map(len, expected))
    assert clicks_of(histories) == [each + [-1] * (width - len(each)) for each in expected]

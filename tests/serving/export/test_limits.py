"""The limits on a whole request. They are the same for every model, so the cheapest is used."""

import numpy as np
import pytest
import tensorflow as tf

from serving.export.session import Session
from serving.settings import (
    MAX_ARTICLES,
    MAX_CANDIDATES,
    MAX_HISTORY,
    MAX_READERS,
    MAX_TEXT_BYTES,
    MAX_TOTAL_ARTICLE_BYTES,
    MAX_TOTAL_ARTICLES,
    MAX_TOTAL_CANDIDATES,
    MAX_TOTAL_HISTORY,
    OVER_TOTAL,
)
from tests.serving.contract.asking import merged, reader
from tests.serving.contract.limits import headlines


@pytest.fixture(scope="module")
def session(export_of):
    with Session(export_of("popularity")) as session:
        yield session


@pytest.fixture
def call(session):
    return lambda signature, *readers: session.call(signature, **merged(signature, readers))


@pytest.mark.parametrize(
    ("name", "each", "total"),
    [
        ("candidates", MAX_CANDIDATES, MAX_TOTAL_CANDIDATES),
        ("history", MAX_HISTORY, MAX_TOTAL_HISTORY),
        ("articles", MAX_ARTICLES, MAX_TOTAL_ARTICLES),
    ],
)
def test_a_total_is_exact_and_spares_a_reader_within_an_equal_share(call, name, each, total):
    def errors(*sizes):
        items = headlines if name == "articles" else lambda size: ["N1"] * size
        readers = [reader(**{name: items(size)}) for size in sizes]
        return [error.decode() for error in call("rank_with_articles", *readers)["error"]]

    share = total // MAX_READERS
    full, rest = divmod(total - share, each)
    assert not any(errors(share, rest, *[each] * full))
    spared, _, *refused = errors(share, rest + 1, *[each] * full)
    assert spared == ""
    assert all(error.startswith(OVER_TOTAL) and f"{total:,}" in error for error in refused)


def test_a_reader_over_their_own_limit_does_not_count_towards_the_total(call):
    too_many, most = (reader([], ["N1"] * (MAX_CANDIDATES + extra)) for extra in (1, 0))
    assert call("serving_default", most, *[too_many] * 20)["count"][0] == MAX_CANDIDATES


def test_one_wide_reader_cannot_pad_a_large_explanation(call):
    wide, narrow = reader(["N1"] * 50, ["N2"] * MAX_CANDIDATES), reader(["N1"], ["N2"])
    assert call("explain", wide)["weights"].shape == (1, MAX_CANDIDATES, 50)
    outputs = call("explain", wide, *[narrow] * (MAX_READERS - 1))
    assert outputs["error"][0].startswith(OVER_TOTAL.encode())
    assert not any(outputs["error"][1:])
    assert outputs["weights"].shape == (MAX_READERS, 1, 1)


def test_a_long_text_fails_only_its_reader(call):
    def sending(column, size):
        return reader([], ["A"], articles=[{"id": "A", "title": "Rain", column: "a" * size}])

    outputs = call(
        "rank_with_articles",
        sending("title", MAX_TEXT_BYTES),
        sending("title", MAX_TEXT_BYTES + 1),
        sending("abstract_entities", MAX_TEXT_BYTES + 1),
        sending("title", MAX_TOTAL_ARTICLE_BYTES),
    )
    assert outputs["count"].tolist() == [1, 0, 0, 0]
    limits = [MAX_TEXT_BYTES, MAX_TEXT_BYTES, MAX_TOTAL_ARTICLE_BYTES]
    for error, limit in zip(outputs["error"][1:], limits, strict=True):
        assert f"limit of {limit:,} bytes" in error.decode()


def test_sent_bytes_have_a_total(call):
    long = [row | {"title": "a" * MAX_TEXT_BYTES} for row in headlines(70)]
    small, large = reader([], ["N1"], articles=headlines(1)), reader([], ["N1"], articles=long)
    assert call("rank_with_articles", small, large)["count"].tolist() == [1, 1]
    assert call("rank_with_articles", small, large, large)["count"].tolist() == [1, 0, 0]


def test_the_graph_itself_refuses_too_many_readers_and_unequal_inputs(call, session):
    assert np.all(call("recommend", *[reader()] * MAX_READERS)["count"] > 0)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"batch size {MAX_READERS}"):
        call("recommend", *[reader()] * (MAX_READERS + 1))
    with pytest.raises(tf.errors.InvalidArgumentError, match="equal 0th-dimension size"):
        session.call("recommend", user=["", ""], history=[""], category=[""])

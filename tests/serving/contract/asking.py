"""Builds requests and compares replies, for the contract's checks."""

import numpy as np
import pytest

from models.settings import ARTICLE_COLUMNS
from serving.protocol import serialize_articles

LOWEST = np.finfo(np.float32).min
INPUTS = {
    "serving_default": ("user", "history", "candidates"),
    "rank_with_articles": ("user", "history", "candidates", "articles"),
    "explain": ("user", "history", "candidates"),
    "recommend": ("user", "history", "category"),
}


def reader(history=(), candidates=(), *, articles=(), **others):
    """One reader's inputs to any signature. Lists of ids are joined; bytes go as they are."""
    return {
        "user": "",
        "category": "",
        "history": history if isinstance(history, bytes) else " ".join(history),
        "candidates": candidates if isinstance(candidates, bytes) else " ".join(candidates),
        "articles": articles if isinstance(articles, bytes) else serialize_articles(articles),
    } | others


def merged(signature, readers):
    """The inputs of one batch, concatenated as TF Serving's batcher does it."""
    return {name: [one[name] for one in readers] for name in INPUTS[signature]}


def assert_close(actual, expected):
    """Equal up to the order in which float32 sums are taken."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, equal_nan=False)


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        if np.asarray(values).dtype == np.float32:
            assert_close(actual[name], values)
        else:
            assert np.array_equal(actual[name], values), name


def trimmed(outputs, number):
    """Reader `number`'s part of a batch, without the padding."""
    row = {name: values[number] for name, values in outputs.items()}
    for name in row.keys() & {"scores", "known", "ids", "titles", "weights"}:
        row[name] = row[name][: row["count"]]
    for name in row.keys() & {"click_ids", "click_titles", "weights"}:
        row[name] = row[name][..., : row["click_count"]]
    if "weights" in row and not row["weights"].size:
        row["weights"] = np.zeros(0, np.float32)
    return row


class Asking:
    """Fixtures that call a signature for a list of readers."""

    @pytest.fixture
    def ids(self, catalog):
        return catalog["id"].tolist()

    @pytest.fixture
    def rows(self, catalog):
        return catalog[list(ARTICLE_COLUMNS)].head(30).to_dict("records")

    @pytest.fixture
    def ask(self, call):
        """Each reader's trimmed outputs, from one batch."""

        def ask(signature, *readers):
            outputs = call(signature, **merged(signature, readers))
            # The batcher cannot split a reply in any other form.
            assert {len(values) for values in outputs.values()} == {len(readers)}
            return [trimmed(outputs, number) for number in range(len(readers))]

        return ask

    @pytest.fixture
    def scores(self, ask):
        def scores(history, candidates, **others):
            signature = "rank_with_articles" if "articles" in others else "serving_default"
            (row,) = ask(signature, reader(history, candidates, **others))
            assert row["error"] == b""
            return row["scores"]

        return scores

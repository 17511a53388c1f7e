import json

import numpy as np
import pandas as pd
import pytest

from components.data.splits import Split
from components.inspector import DiagnosticScorer, inspect, sample_readers
from tests.fixtures import make_ranker


@pytest.fixture
def scorer_of(articles, vocabulary):
    def build(name, **settings):
        ranker = make_ranker(name, **settings)
        ranker.words.table.assign(vocabulary.word_vectors)
        return DiagnosticScorer(ranker, vocabulary, articles)

    return build


def test_a_selector_shows_the_click_that_matches(scorer_of, articles):
    # N3 is the third newest click that exists, and also the only candidate.
    reader = {"user": "U1", "history": "N8 N3 N7 deleted N9", "candidates": "N3", "labels": "1"}
    found = inspect(scorer_of("sfi", selected=2, threshold=-1), pd.DataFrame([reader]))
    (example,), title = found["examples"], articles["title"][3]
    assert example["recommendations"] == [{"title": title, "clicked": True}]
    assert len(example["reasons"]) == 2
    assert example["reasons"][0] == {
        "title": title,
        "position": 3,
        "weight": pytest.approx(1, 1e-3),
    }
    assert example["words"]["click"] == example["words"]["candidate"] == title.split()[:20]
    matches = np.array(example["words"]["matches"])
    np.testing.assert_allclose(matches, matches.T, atol=1e-3)
    profile = pd.DataFrame(found["informativeness"]).set_index("position")
    assert profile.index.tolist() == [1, 2, 3, 4]
    assert (profile["mean"].idxmax(), profile["selected"].sum()) == (3, 2)


def test_any_model_has_examples_and_no_reader_is_named(scorer_of, logs):
    found = inspect(scorer_of("caum"), sample_readers(Split(logs.dev)))
    assert [len(example["reasons"]) for example in found["examples"]] == [5, 5, 5]
    assert found["informativeness"] == []
    assert "reader-" not in json.dumps(found)


def test_a_split_of_cold_readers_has_no_examples(scorer_of, logs):
    assert inspect(scorer_of("caum"), sample_readers(Split(logs.dev))[:0])["examples"] == []

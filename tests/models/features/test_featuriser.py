import json

import numpy as np
import pytest
import tensorflow as tf

from models.features.featuriser import FIRST_WORD, Featuriser, Vocabulary
from models.packing import PLACEHOLDER
from models.settings import ARTICLE_COLUMNS


@pytest.fixture
def feature(vocabulary):
    def compute(name, **given):
        count = len(next(iter(given.values())))
        columns = {key: tf.constant(given.get(key, [""] * count)) for key in ARTICLE_COLUMNS}
        return Featuriser(vocabulary, [name])(columns)[name].numpy()

    return compute


def listed(*ids):
    return json.dumps([{"Label": "x", "WikidataId": id_} for id_ in ids])


def test_titles_are_numbered_then_padded_or_cut(feature):
    short, long, empty = feature("title", title=["Word3, WORD0!", "word1 " * 20 + "word2", "?"])
    assert short.tolist() == [FIRST_WORD + 3, FIRST_WORD, *[0] * 18]
    assert long.tolist() == [FIRST_WORD + 1] * 20
    assert not empty.any()


def test_an_unseen_word_matches_itself_and_no_known_word(feature, vocabulary):
    first, second = feature("title", title=["Zorblat quux", "quux zorblat"])[:, :2]
    assert first.tolist() == second[::-1].tolist() and first[0] != first[1]
    assert FIRST_WORD + len(vocabulary.words) <= first.min()
    assert first.max() < len(vocabulary.word_vectors)


def test_what_training_never_saw_is_zero(feature, vocabulary):
    assert feature("category", category=["finance", "opera", ""]).tolist() == [2, 0, 0]
    assert feature("clicks", id=["N1", "N999"]).tolist() == [37, 0]
    users = tf.constant(["U2", "U9", ""])
    assert Featuriser(vocabulary, ["user"]).users(users).numpy().tolist() == [2, 0, 0]
    assert not Featuriser(vocabulary, ["title"]).users(users).numpy().any()


@pytest.mark.parametrize(
    ("title", "abstract", "expected"),
    [
        (listed("Q3", "Q99", "Q1"), listed("Q3", "Q2"), ["Q3", "Q1", "Q2"]),
        (listed(*(f"Q{n}" for n in range(7))), "[]", ["Q0", "Q1", "Q2", "Q3", "Q4"]),
        (json.dumps([{"Label": '"WikidataId": "Q5"', "WikidataId": "Q4"}]), "", ["Q4"]),
        ("not JSON", "", []),
    ],
)
def test_entities_are_the_first_five_that_have_a_vector(
    feature, vocabulary, title, abstract, expected
):
    wanted = np.zeros((5, 100), np.float32)
    for place, id_ in enumerate(expected):
        wanted[place] = vocabulary.entities[id_]
    found = feature(
        "entities", title_entities=[listed("Q3"), title], abstract_entities=["", abstract]
    )
    np.testing.assert_array_equal(found[1], wanted)


def test_a_table_starts_with_the_placeholder_even_with_no_vocabulary_and_no_articles():
    bare = Vocabulary(words=[], word_vectors=np.zeros((FIRST_WORD + 1, 4), np.float32))
    featuriser = Featuriser(bare, ["title", "abstract", "category", "entities", "clicks"])
    table = featuriser.table(dict.fromkeys(ARTICLE_COLUMNS, tf.zeros([0], tf.string)))
    assert table.pop("title").numpy().tolist() == [[PLACEHOLDER, *[0] * 19]]
    assert [(len(each), each.numpy().any()) for each in table.values()] == [(1, False)] * 4

"""`similarity` and `fusion` before gradient descent; test_fusion_end_to_end.py trains them."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from components.data.trained import new_ranker
from models.architectures import FusionSettings, settings_class
from models.features.featuriser import Featuriser
from models.fitting.impressions import Impressions
from models.layers.fusion.signal_blend import SIGNALS
from models.packing import pack
from models.ranker import Batch
from models.settings import ARTICLE_COLUMNS

HISTORY = np.array([[5, 9, 2, 30], [7, -1, -1, -1]], np.int32)
CANDIDATES = np.array([[1, 9, 40], [3, 4, 50]], np.int32)


def untrained(name, vocabulary):
    return new_ranker(name, settings_class(name)(), vocabulary)


def features(ranker, vocabulary, articles):
    columns = {name: tf.constant(articles[name].tolist()) for name in ARTICLE_COLUMNS}
    return Featuriser(vocabulary, ranker.features).table(columns)


def scores(ranker, table):
    batch = Batch(pack(table), tf.constant(HISTORY), tf.zeros(2, "int32"), CANDIDATES, tf.range(2))
    return ranker.call(batch).scores.numpy()


def l2_normalise(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def test_without_an_encoder_similarity_is_the_mean_cosine_of_weighted_words(vocabulary, articles):
    ranker = untrained("similarity", vocabulary)
    table = features(ranker, vocabulary, articles)
    titles = table["title"].numpy()
    centre = np.linspace(-0.1, 0.1, 24)
    ranker.title_embedding.fit_idf(titles)
    ranker.title_embedding.centre.assign(centre)

    def title_embedding(row):
        words = [word for word in titles[row] if word]
        idf = [np.log(122 / (1 + (titles == word).any(axis=1).sum())) for word in words]
        return l2_normalise(
            l2_normalise(idf @ vocabulary.word_vectors[words].astype("float16")) - centre
        )

    expected = [
        [
            np.mean(
                [title_embedding(shown) @ title_embedding(click) for click in clicks if click > 0]
            )
            for shown in rows
        ]
        for clicks, rows in zip(HISTORY, CANDIDATES, strict=True)
    ]
    np.testing.assert_allclose(scores(ranker, table), expected, atol=1e-5)


def test_fusion_starts_as_similarity(vocabulary, articles):
    fusion, similarity = (untrained(name, vocabulary) for name in ("fusion", "similarity"))
    table = features(fusion, vocabulary, articles)
    np.testing.assert_allclose(scores(fusion, table), 8 * scores(similarity, table), atol=1e-5)


def test_a_name_that_training_never_saw_is_matched_in_any_click(vocabulary, articles):
    roomy = replace(vocabulary, word_vectors=np.ones((5000, 4), np.float32))
    ranker = untrained("fusion", roomy)
    ranker.title_embedding.fit_idf(np.tile(features(ranker, roomy, articles)["title"], (20, 1)))
    titles = ["word1 word2"] * 49 + ["Zorblat word3", "word4 zorblat", "word4 quux"]
    encoded = ranker.encode_articles(
        pack(features(ranker, roomy, articles[:52].assign(title=titles)))
    )
    names = ("embedding", "interest", "category", "subcategory", "word_ids", "idf")
    history, candidates = (
        {name: encoded[name][None, span] for name in names}
        for span in (slice(1, 51), slice(51, 53))
    )

    rarest = SIGNALS.index("shared_words_idf_6")

    def rare_shared_words(mask):
        reader = ranker.blend.prepare(history, tf.constant([mask]))
        return ranker.blend.signals(reader, candidates)[0][0, :, rarest].numpy()

    assert rare_shared_words([True] * 50) == pytest.approx([1, 0])
    assert rare_shared_words([True] * 49 + [False]) == pytest.approx([0, 0])


def test_clicks_that_leak_into_later_histories_earn_the_interests_no_weight(vocabulary, articles):
    """Clicks are random, so there are no interests to find."""
    ranker = new_ranker("fusion", FusionSettings(refinement_trust=0), vocabulary)
    table = features(ranker, vocabulary, articles)
    random = np.random.default_rng(0)
    histories, candidates, readers = [], [], []
    for reader, own in enumerate(random.permutation(np.arange(1, 121)).reshape(10, 12)):
        others = np.setdiff1d(np.arange(1, 121), own)
        for step in range(1, 12):
            histories.append(own[:step][::-1].tolist())
            candidates.append([own[step], *random.choice(others, 4)])
            readers.append(reader)
    sample = Impressions(
        articles=table,
        history=tf.ragged.constant(histories).to_tensor(-1),
        users=tf.zeros(len(readers), "int32"),
        candidates=tf.ragged.constant(candidates, tf.int32),
        labels=np.tile(np.arange(5) == 0, len(readers)),
        readers=np.array(readers),
    )
    ranker.learn(SimpleNamespace(articles=table, sample=sample, held_out=None, report=print))

    of_interest = [SIGNALS.index(name) for name in ("interest_mean", "interest_soft_max")]
    seen = ranker.signals(sample)[0][:, of_interest]
    assert seen[sample.labels].mean() > seen[~sample.labels].mean() + 0.02
    assert np.sum(ranker.blend.signal_weights.numpy()[of_interest]) < 0.001

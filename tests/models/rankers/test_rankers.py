"""One suite for every model: learning, masking, saving, and the serving contract."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf

from components.data.article_table import ArticleTable
from components.data.trained import load_ranker, save_ranker
from components.trainer.batches import ReplicaBatch
from components.trainer.padding import pad_batch
from components.trainer.step import precision
from components.trainer.train_step import TrainStep
from models.errors import InputError
from models.fitting.impressions import Impressions
from models.fitting.settings import TrainSettings
from models.packing import PADDING, pack_text
from models.ranker import Scored
from serving.export.session import Session
from tests.fixtures import WORDS, make_articles, make_ranker, make_vocabulary
from tests.models.cases import (
    CANDIDATES,
    CASES,
    HISTORIES,
    USERS,
    assert_same_scores,
    batch_of,
    new_ranker_of,
    ranker_of,
    readers_for,
    table_of,
)
from tests.serving.contract import Contract

TOPICS = 3
SEEN, UNSEEN = range(1, 91), range(91, 121)
EPOCHS = {"dkn": 4, "sfi-lstm-knrm": 4, "sfi-mha-mhai": 3}  # the others need one


@cache
def topical_table(features):
    """Row r is about topic (r - 1) % 3, which only its category and its words give away."""
    random = np.random.default_rng(0)
    articles = make_articles().copy()
    for column in ("title", "abstract"):
        articles[column] = [
            " ".join(random.choice(WORDS[number % TOPICS : 18 : TOPICS], random.integers(3, 7)))
            for number in range(len(articles))
        ]
    return ArticleTable(articles, make_vocabulary(), features)


def topical_readers(ranker, random, rows, count, noise=0, form=batch_of):
    """Each has read of one topic. Of two candidates, the first is of it and the second is not.

    After that, each made `noise` clicks on the placeholder, which is about nothing.
    """
    own = np.arange(count) % TOPICS
    other = (own + random.integers(1, TOPICS, count)) % TOPICS

    def about(topic, size=None):
        return random.choice(rows[topic::TOPICS], size)

    histories = [[0] * noise + [*about(topic, random.integers(2, 4))] for topic in own]
    candidates = [[about(first), about(second)] for first, second in zip(own, other, strict=True)]
    users = random.integers(4, size=count)
    return form(topical_table(ranker.features), histories, candidates, users)


def impressions_of(table, histories, candidates, users):
    history = tf.ragged.constant([list(clicks) for clicks in histories], tf.int32).to_tensor(-1)
    shown = tf.ragged.constant(candidates, tf.int32)
    labels = np.tile([True, False], len(users))
    return Impressions(table.features, history, users, shown, labels, np.arange(len(users)))


class ShortTraining:
    """The Trainer's step, on topical readers of the first 90 articles."""

    held_out = None

    def __init__(self, ranker, epochs=1, noise=0, steps=20, readers=12):
        random = np.random.default_rng(0)
        self.ranker, self.epochs = ranker, epochs
        batches = (topical_readers(ranker, random, SEEN, readers, noise) for _ in range(steps))
        self.examples = [
            ReplicaBatch(each, tf.ones(readers), tf.constant(readers * 1.0)) for each in batches
        ]
        self.sample = topical_readers(ranker, random, SEEN, 200, noise, impressions_of)
        self.articles = self.sample.articles

    def report(self, name, value, meaning=""):
        pass

    def descend(self, variables):
        def any_size(values):
            return tf.TensorSpec([None, *values.shape[1:]][: len(values.shape)], values.dtype)

        spec = tf.nest.map_structure(any_size, self.examples[0])
        spec = spec._replace(
            batch=spec.batch._replace(history=tf.TensorSpec([None, None], tf.int32))
        )
        step = TrainStep(self.ranker, variables, TrainSettings(), spec)
        for example in self.examples * self.epochs:
            step(example, 0.002)


@pytest.mark.parametrize("case", [case for case in CASES if case != "popularity"])
def test_it_learns_to_rank_articles_that_it_has_not_seen(case):
    # With no validation split to speak for it, fusion would leave its refinement out.
    ranker = make_ranker(case, refinement_trust=1) if case == "fusion" else new_ranker_of(case)
    batch = topical_readers(ranker, np.random.default_rng(1), UNSEEN, 60)

    def loss_and_accuracy():
        scores = ranker(batch).scores.numpy()
        margins = scores[:, 0] - scores[:, 1]
        return np.logaddexp(0, -margins).mean(), np.mean(margins > 0)

    # Some models favour a similar title before any training, so the loss must fall as well.
    before, _ = loss_and_accuracy()
    ranker.learn(ShortTraining(ranker, EPOCHS.get(case, 1)))
    after, accuracy = loss_and_accuracy()
    assert after < (1 if case == "similarity" else 0.7) * before  # it sees no labels
    assert accuracy > 0.9


def test_where_the_telling_clicks_are_old_sfi_finds_them_and_recent_cannot():
    accuracy = {}
    for name in ("sfi", "recent"):
        ranker = make_ranker(name, selected=2, coarse_signals=False)
        ranker.learn(ShortTraining(ranker, noise=3))
        scores = ranker(topical_readers(ranker, np.random.default_rng(1), UNSEEN, 120, 3)).scores
        accuracy[name] = np.mean(scores[:, 0] > scores[:, 1])
    assert accuracy["sfi"] > 0.9
    assert accuracy["recent"] < 0.65


def test_in_two_stages_the_selector_learns_second_and_the_encoder_only_first():
    ranker = make_ranker("sfi", two_stage=True)
    stages = []

    def descend(variables):
        learning = {id(variable) for variable in variables}
        parts = ("words", "encoder", "selector", "interactor", "predictor")
        moved = [p for p in parts if learning & {*map(id, getattr(ranker, p).trainable_variables)}]
        stages.append((moved, "informativeness" in ranker(readers_for(ranker)).diagnostics))

    ranker.learn(SimpleNamespace(descend=descend, sample=ShortTraining(ranker, steps=0).sample))
    assert stages == [
        (["words", "encoder", "interactor", "predictor"], False),
        (["selector", "interactor", "predictor"], True),
    ]


@pytest.mark.parametrize("encoder", ["hdcnn", "pcnn"])
def test_an_abstract_reaches_the_score_through_the_coarse_vector(encoder):
    ranker = make_ranker("sfi", encoder=encoder, abstracts=True)
    plain = make_ranker("sfi", encoder=encoder)
    batch = readers_for(ranker)
    blank = pack_text(tf.zeros_like(batch.articles["abstract"].slots))
    without = ranker(batch._replace(articles=batch.articles | {"abstract": blank})).scores
    assert_same_scores(without, plain(readers_for(plain)).scores)
    assert np.abs(ranker(batch).scores - without).min() > 1e-5


@pytest.mark.parametrize("case", ["lstur", "npa", "sfi-pcnn-2dcnn"])
def test_the_users_id_changes_the_scores(case):
    ranker = ranker_of(case)
    batch = readers_for(ranker)
    anonymous = ranker(batch._replace(users=0 * batch.users)).scores
    changed = np.any(ranker(batch).scores != anonymous, axis=1)
    assert changed.tolist() == [user > 0 for user in USERS]


def test_popularity_ranks_by_clicks_with_no_training(vocabulary):
    ranker = ranker_of("popularity")
    ranker.learn(context=None)
    clicks = [vocabulary.clicks[f"N{row - 1}"] for row in np.ravel(CANDIDATES)]
    scores = np.ravel(ranker(readers_for(ranker)).scores)
    assert np.argsort(scores).tolist() == np.argsort(clicks).tolist()


def test_a_wrong_shape_is_named_before_any_training(monkeypatch):
    ranker = new_ranker_of("nrms")
    wrong = Scored(tf.zeros([1, 1, 1]), tf.zeros([1, 1, 1]))
    monkeypatch.setattr(type(ranker), "score", lambda *_: wrong)
    with pytest.raises(InputError, match=r"Nrms.score returned `scores` with 3 axes"):
        ranker.build()


@pytest.mark.parametrize("case", CASES)
class TestRanker:
    def test_padding_and_other_readers_change_nothing(self, case):
        """If this fails, apply `mask` wherever the model reduces over clicks."""
        ranker = ranker_of(case)
        together = ranker(pad_batch(readers_for(ranker)))
        for number, (history, shown, user) in enumerate(
            zip(HISTORIES, CANDIDATES, USERS, strict=True)
        ):
            alone = ranker(batch_of(table_of(ranker.features), [history], [shown], [user]))
            assert_same_scores(together.scores[number], alone.scores[0], share=0.01)
            weights = together.click_weights[number].numpy()
            np.testing.assert_allclose(
                weights[:, : len(history)], alone.click_weights[0], atol=1e-4
            )
            assert not weights[:, len(history) :].any()

    def test_what_padding_holds_changes_nothing(self, case):
        ranker = new_ranker_of(case)
        batch = readers_for(ranker)
        expected = ranker(batch).scores
        if hasattr(ranker, "words"):
            ranker.words.table.value[PADDING].assign([9] * ranker.sizes.word_size)
            # Padded clicks point at the placeholder, which only the last reader has read.
            ranker.words.placeholder.assign(-9 * ranker.words.placeholder)
        assert_same_scores(ranker(batch).scores[:-1], expected[:-1])

    def test_saved_and_loaded_it_gives_the_same_scores(self, case, vocabulary, tmp_path):
        ranker = ranker_of(case)
        if hasattr(ranker, "words"):  # A frozen table is stored with the vocabulary.
            vocabulary = replace(vocabulary, word_vectors=ranker.words.table.numpy())
        save_ranker(ranker, CASES[case][0], tmp_path)
        ranker.save(tmp_path / "ranker.keras")
        classes = {type(ranker).__name__: type(ranker)}
        batch = readers_for(ranker)
        expected = ranker(batch).scores
        for loaded in (
            load_ranker(tmp_path, vocabulary),
            keras.saving.load_model(tmp_path / "ranker.keras", classes),
        ):
            assert loaded.get_config() == ranker.get_config()
            np.testing.assert_array_equal(loaded(batch).scores, expected)

    def test_it_runs_in_mixed_precision(self, case):
        with precision(mixed=True):
            ranker = new_ranker_of(case)
        scores = ranker(readers_for(ranker), training=True).scores
        assert np.isfinite(tf.cast(scores, tf.float32)).all()


# These two meet the contract over gRPC, in tests/serving.
@pytest.mark.parametrize("case", [c for c in CASES if c not in ("sfi", "caum")], scope="class")
class TestExport(Contract):
    @pytest.fixture(scope="class")
    @classmethod
    def call(cls, export_of, case):
        name, settings = CASES[case]
        with Session(export_of(name, **settings)) as session:
            yield session.call

    @pytest.fixture
    def catalog(self, articles):
        return articles

    @pytest.fixture
    def reads_text(self, case):
        return "clicks" not in ranker_of(case).features

    def test_it_serves_the_scores_that_it_was_trained_on(self, case, scores):
        """Up to the rounding of word vectors in the catalog."""
        served = [
            scores(
                [f"N{row - 1}" for row in reversed(history) if row],
                [f"N{row - 1}" for row in shown],
                user=f"U{user}",
            )
            for history, shown, user in zip(HISTORIES, CANDIDATES, USERS, strict=True)
        ]
        ranker = ranker_of(case)
        assert_same_scores(served, ranker(readers_for(ranker)).scores)

"""The fast layers against the papers' equations, in values and gradients."""

import numpy as np
import pytest
import tensorflow as tf

from components.trainer.padding import pad_batch
from models.inference.encoding import encode_all
from models.inference.scoring import score_rows
from models.layers.caum.candi_self_attention import CandiSelfAttention
from models.layers.selector import Selector
from models.packing import pack
from models.ranker import Batch
from tests.fixtures import make_ranker
from tests.models import plain
from tests.models.cases import ranker_of, table_of

BLIND = {"candidate_self_attention": False, "candidate_cnn": False, "candidate_pooling": False}
CASES = [
    *(("sfi", {"selected": selected}) for selected in (1, 2, 4, 5, 7, 17)),
    ("sfi", {"gate": False, "projection": False, "coarse_signals": False}),
    ("recent", {"selected": 6}),
    ("fim", {}),
    ("caum", {}),
    ("caum", {"candidate_self_attention": False, "candidate_pooling": False}),
    ("caum", {"candidate_cnn": False}),
]


def problem(ranker, lengths=(0, 1, 3, 50), longest_title=20):
    """Titles of 1 to 20 words. Row 0, the placeholder, stands in for the empty history."""
    features = table_of(ranker.features).take(tf.range(61))
    features["title"] *= tf.cast(tf.range(20) < longest_title, tf.int32)
    random = np.random.default_rng(0)
    history = np.full((len(lengths), 50), -1, "int32")
    for row, length in zip(history, lengths, strict=True):
        row[: max(length, 1)] = 1 + random.permutation(60)[:length] if length else 0
    candidates = 1 + random.permutation(60)[: 3 * len(lengths)].reshape(-1, 3)
    return features, tf.constant(history), tf.constant(candidates, tf.int32)


def fast_scores(ranker, features, history, candidates):
    width = tf.reduce_max(tf.math.count_nonzero(history >= 0, axis=1))
    readers = tf.range(len(history))
    batch = Batch(pack(features), history[:, :width], 0 * readers, candidates, readers)
    return ranker(batch).scores


def values_and_gradients(function, sources):
    with tf.GradientTape() as tape:
        tape.watch(sources)
        values = function()
        total = tf.reduce_sum(values * np.random.default_rng(1).normal(size=values.shape))
    gradients = tape.gradient(total, sources, unconnected_gradients="zero")
    return [values, *map(tf.convert_to_tensor, gradients)]


def assert_close(found, expected, tolerance=5e-3):
    """The default is for gradients, which move by about 1e-3 if rounding flips a near tie."""
    for index, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        limit = tolerance * np.abs(theirs).max() + 1e-7
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=limit, err_msg=f"result {index}")


def assert_follows_the_equations(name, ranker, *inputs):
    weights = [weight.value for weight in ranker.trainable_weights]
    found = values_and_gradients(lambda: fast_scores(ranker, *inputs), weights)
    expected = values_and_gradients(lambda: plain.scores(name, ranker, *inputs), weights)
    assert_close(found[:1], expected[:1], 2e-5)
    assert_close(found, expected)


@pytest.mark.parametrize(("name", "settings"), CASES, ids=str)
def test_scores_and_gradients_follow_the_equations(name, settings):
    ranker = make_ranker(name, **settings)
    assert_follows_the_equations(name, ranker, *problem(ranker))


@pytest.mark.parametrize("name", ["sfi", "fim", "caum"])
@pytest.mark.parametrize(("lengths", "longest_title"), [((0,), 20), ((2, 9), 1), ((7,), 6)])
def test_cropping_to_short_histories_and_titles_changes_nothing(name, lengths, longest_title):
    ranker = ranker_of(name)
    assert_follows_the_equations(name, ranker, *problem(ranker, lengths, longest_title))


@pytest.mark.parametrize("length", [2, 3, 5, 6, 15, 44, 47, 48])
def test_fim_skips_only_the_depth_that_no_click_reaches(length):
    ranker = ranker_of("fim")
    inputs = problem(ranker, (length,))
    assert_close([fast_scores(ranker, *inputs)], [plain.scores("fim", ranker, *inputs)], 2e-5)


@pytest.mark.parametrize("name", ["sfi", "fim", "caum"])
def test_scoring_from_encoded_articles_follows_the_equations(name):
    ranker = ranker_of(name)
    features, history, candidates = problem(ranker)
    ragged = tf.RaggedTensor.from_tensor(candidates)
    found = score_rows(ranker, encode_all(ranker, features), history, tf.zeros(4, tf.int32), ragged)
    expected = plain.scores(name, ranker, features, history, candidates)
    # Encoded words are kept in float16.
    assert_close([found], [tf.reshape(expected, [-1])], 5e-4)


def test_every_candidate_gets_its_own_score_for_any_number_of_candidates():
    ranker = ranker_of("caum")
    counts = [0, 1, 4, 5, 9, 37, 0, 65, 128, 131]
    features, history, _ = problem(ranker, [3, 4, 5, 47, 48, 49, 50, 0, 1, 2])
    everything = tf.tile(tf.range(1, 61)[None], [len(counts), 1])
    batch = Batch(pack(features), history, 0 * history[:, 0], everything, tf.range(len(counts)))
    rows = np.random.default_rng(0).integers(1, 61, sum(counts), "int32")
    ragged = tf.RaggedTensor.from_row_lengths(rows, counts)
    found = score_rows(ranker, encode_all(ranker, features), history, batch.users, ragged)
    assert_close([found], [ranker(batch).scores.numpy()[ragged.value_rowids(), rows - 1]], 2e-5)


def test_a_threshold_that_closes_some_gates_and_not_all_follows_the_equations():
    ranker = ranker_of("sfi")
    features, history, candidates = problem(ranker)
    batch = Batch(pack(features), history, tf.zeros(4, tf.int32), candidates, tf.range(4))
    gates = ranker(batch).click_weights.numpy()
    ranker = make_ranker("sfi", threshold=float(gates[gates > 0].mean()))
    assert_follows_the_equations("sfi", ranker, features, history, candidates)
    assert 0.1 < ranker(batch).diagnostics["gate_pass_share"] < 0.9


def test_the_gates_gradient_is_equation_11():
    # With a candidate along the first axis, a key's first number is its informativeness.
    informativeness = tf.constant([0.1, 0.9, 0.15, 0.5, -0.3, 0.95])
    mask = tf.constant([[True] * 5 + [False]])
    with tf.GradientTape() as tape:
        tape.watch(informativeness)
        selection = Selector(1, selected=3)(
            informativeness[None, :, None], tf.ones((1, 1, 1)), mask
        )
        total = tf.reduce_sum(selection.gates * [2.0, 3.0, 5.0])
    np.testing.assert_array_equal(selection.clicks, [[[1, 3, 2]]])
    np.testing.assert_allclose(selection.gates, [[[0.9, 0.5, 0]]])
    # Nothing for the unselected (0, 4), the gated off (2) or the padding (5).
    np.testing.assert_array_equal(tape.gradient(total, informativeness), [0, 2, 0, 3, 0, 0])


def test_a_tie_goes_to_the_newer_click():
    selection = Selector(1, 2)(tf.ones((1, 4, 1)), tf.ones((1, 1, 1)), tf.ones((1, 4), tf.bool))
    np.testing.assert_array_equal(selection.clicks, [[[0, 1]]])


@pytest.mark.parametrize("scale", [1, 4, 8, 30])
def test_candi_self_attention_survives_large_logits(scale):
    random = np.random.default_rng(0)
    layer = CandiSelfAttention(40, heads=4)
    for weight in layer.weights:
        weight.assign(random.normal(0, 40**-0.5, weight.shape))
    clicks, candidates = (
        tf.constant(random.normal(0, scale, (2, count, 40)), tf.float32) for count in (50, 3)
    )
    mask = tf.range(50) < [[50], [4]]

    def fast():
        return tf.transpose(layer(layer.prepare(clicks, mask), candidates), (0, 2, 1, 3))

    sources = [clicks, candidates, *(weight.value for weight in layer.weights)]
    expected = values_and_gradients(
        lambda: plain.candi_self_attention(layer, clicks, mask, candidates), sources
    )
    assert_close(values_and_gradients(fast, sources), expected)


@pytest.mark.parametrize(
    "aware", [None, "candidate_self_attention", "candidate_cnn", "candidate_pooling"]
)
def test_the_user_vector_follows_the_candidate_through_each_aware_part(aware):
    ranker = make_ranker("caum", **BLIND | ({aware: True} if aware else {}))
    vectors = tf.constant(np.random.default_rng(0).normal(size=(1, 8, 400)), tf.float32)
    reader = ranker.encode_reader({"vector": vectors[:, :6]}, tf.ones((1, 6), tf.bool), [0])
    first, second = ranker.user(reader, vectors[:, 6:])[0][0]
    assert (np.abs(first - second).max() > 1e-3) == bool(aware)


@pytest.mark.parametrize(("name", "settings"), [("sfi", {"selected": 17}), ("caum", {})], ids=str)
def test_xla_on_a_padded_batch_gives_the_same_scores_and_gradients(name, settings):
    ranker = make_ranker(name, **settings)
    features, history, candidates = problem(ranker, (0, 9))
    batch = Batch(pack(features), history[:, :9], tf.zeros(2, tf.int32), candidates, tf.range(2))
    weights = [weight.value for weight in ranker.trainable_weights]

    def results(batch):
        return values_and_gradients(lambda: ranker(batch).scores, weights)

    found, expected = tf.function(results, jit_compile=True)(pad_batch(batch)), results(batch)
    assert_close(found[:1], expected[:1], 2e-5)
    assert_close(found, expected)

"""The layers of the baselines and of SFI's variants, against plain loops over unpadded text."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from models.encoded import SLOTS, WORDS
from models.layers.baselines.archive import Archive
from models.layers.baselines.click_gru import ClickGru
from models.layers.baselines.entity_convolution import EntityConvolution
from models.layers.baselines.masked_attention import MaskedAttention
from models.layers.baselines.max_pooled_convolution import MaxPooledConvolution
from models.layers.baselines.title_autoencoder import TitleAutoencoder
from models.layers.personal_pooling import PersonalPooling
from models.layers.sfi.attention_interactor import AttentionInteractor
from models.layers.sfi.kernel_interactor import KernelInteractor
from models.layers.sfi.lstm_encoder import LstmEncoder
from models.layers.sfi.matches import Pairing
from models.layers.sfi.plane_interactor import PlaneInteractor
from models.layers.text_convolution import TextConvolution
from models.layers.user_embedding import UserEmbedding
from models.packing import pack_text
from models.settings import TITLE_LENGTH

SIZE, LEVELS = 6, 2
TITLES = [[3, 4, 3, 5], [6], [], list(range(2, 22))]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def padded(lists):
    return tf.constant([[*ids, *[0] * (TITLE_LENGTH - len(ids))] for ids in lists])


TABLE = normal(22, SIZE) * (np.arange(22) > 0)[:, None]
TEXT = pack_text(padded(TITLES))
VECTORS = tf.gather(TABLE, TEXT.words)


def perturbed(layer):
    for weight in layer.weights:
        weight.assign_add(0.2 * normal(*weight.shape))
    return layer


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def softmax(logits):
    return tf.nn.softmax(logits).numpy()


def attend(layer, items):
    kernels = (layer.query_kernel, layer.key_kernel, layer.value_kernel)
    heads = zip(*(np.split(items @ each.numpy(), layer.heads, 1) for each in kernels), strict=True)
    return np.hstack([softmax(q @ k.T / layer.head_size**0.5) @ v for q, k, v in heads])


def pool(layer, items):
    hidden = np.tanh(items @ layer.kernel.numpy() + layer.offset.numpy())
    return softmax(hidden @ layer.query.numpy()[:, 0]) @ items


def max_pooled(layer, items):
    alone, first, second = np.split(items @ layer.kernel.numpy(), 3, axis=1)
    first[:-1] += second[1:]
    return (np.hstack([alone, first]) + layer.offset.numpy()).max(axis=0, initial=0)


def test_text_convolution_is_conv1d():
    layer = perturbed(TextConvolution(SIZE, 5))
    kernel, bias = layer.get_weights()
    expected = tf.nn.relu(tf.nn.conv1d(TABLE[padded(TITLES)], kernel, 1, "SAME") + bias)
    actual = tf.gather(layer(VECTORS, TEXT), TEXT.slots)
    assert_close(actual, expected * (TEXT.slots.numpy() > 0)[..., None])


def test_the_max_pooled_convolution_stays_within_each_text():
    layer = perturbed(MaxPooledConvolution(SIZE, 4))
    assert_close(layer(VECTORS, TEXT), [max_pooled(layer, TABLE[ids]) for ids in TITLES])


def test_an_entitys_context_is_the_mean_of_the_articles_other_entities():
    layer = EntityConvolution(4)
    counts = [3, 0, 1, 5]
    entities = normal(4, 5, 100) * (np.arange(5) < np.c_[counts])[..., None]
    for actual, own, count in zip(layer(entities), entities, counts, strict=True):
        others = (1 - np.eye(count)) / max(count - 1, 1) @ own[:count]
        channels = [
            own[:count] @ layer.entity_kernel.numpy(),
            others @ layer.context_kernel.numpy(),
        ]
        assert_close(actual, max_pooled(layer.windows, np.tanh(np.hstack(channels))))


def test_the_lstm_reads_each_title_from_its_own_two_ends():
    layer = perturbed(LstmEncoder(SIZE, 4))
    encoded = layer(VECTORS, TEXT)
    for ids, slots, coarse in zip(TITLES, encoded[SLOTS], encoded["coarse"], strict=True):
        if not ids:
            assert not np.any(coarse)
            continue
        forwards, backwards = (each[0] for each in layer.lstm(TABLE[ids][None])[:2])
        words = tf.gather(encoded[WORDS], slots[: len(ids)])
        assert_close(words, np.stack([forwards, backwards], axis=1))
        assert_close(coarse, (forwards[-1] + backwards[0]) / 2)
    assert not np.any(encoded[WORDS][0])


def test_personal_pooling_weighs_words_by_the_readers_query():
    layer, users = perturbed(PersonalPooling(SIZE, 3)), normal(2, 3)
    first, first_bias, second, second_bias = layer.get_weights()
    queries = np.tanh(np.maximum(users @ first + first_bias, 0) @ second + second_bias)
    articles = {WORDS: TABLE[:, None], SLOTS: tf.stack([padded(TITLES)] * 2)}
    expected = [
        [softmax(TABLE[ids] @ query / SIZE**0.5) @ TABLE[ids] for ids in TITLES]
        for query in queries
    ]
    assert_close(layer.titles(articles, tf.constant(users)), expected)


def test_the_autoencoder_adds_its_losses_only_in_training():
    layer, categories = perturbed(TitleAutoencoder(SIZE, 4)), tf.constant([1, 1, 2, 2])
    kernel, bias = layer.kernel.numpy(), layer.offset.numpy()
    bags = np.array([TABLE[ids].sum(axis=0) / max(len(ids), 1) ** 0.5 for ids in TITLES])
    assert_close(layer(VECTORS, TEXT, categories), np.tanh(bags @ kernel + bias) - np.tanh(bias))
    assert not layer.losses
    layer(VECTORS, TEXT, categories, training=True)
    assert [float(loss) > 0 for loss in layer.losses] == [True, True]


class TestClicks:
    clicks = normal(2, 4, SIZE)
    mask = np.arange(4) < np.c_[[4, 2]]

    def test_masked_attention_ignores_padding(self):
        layer = MaskedAttention(SIZE, 2, 3)
        assert_close(layer(self.clicks, self.mask)[1, :2], attend(layer, self.clicks[1, :2]))

    def test_the_gru_reads_from_the_oldest_click_to_the_newest(self):
        layer, start = perturbed(ClickGru(SIZE, 3)), normal(2, 3)
        final, state_changes = layer(self.clicks, self.mask, start)
        state = start[1:]
        for place in (1, 0):
            after, _ = layer.gru.cell(self.clicks[1:, place], [state])
            assert_close(state_changes[1:, place], after - state)
            state = after
        assert_close(final[1:], state)
        assert_close(np.sum(state_changes, axis=1), final - start)

    def test_the_archive_penalises_heads_that_are_alike(self):
        layer = Archive(SIZE, heads=3)
        layer.queries.assign(np.eye(SIZE, 3))
        assert_close(layer.losses, [0])
        layer.queries.assign(np.ones((SIZE, 3)))
        assert_close(layer.losses, [0.1])


def test_users_are_dropped_only_in_training_and_user_0_is_zeros():
    keras.utils.set_random_seed(0)
    layer = UserEmbedding(3, 2, drop_rate=0.5)
    layer.table.assign(np.ones((3, 2)))
    assert_close(layer(tf.range(3)), [[0, 0], [1, 1], [1, 1]])
    trained = layer(tf.ones(1000, tf.int32), training=True).numpy()
    assert np.unique(trained, axis=0).tolist() == [[0, 0], [1, 1]]
    assert trained.mean() == pytest.approx(0.5, abs=0.06)


class TestInteractors:
    """Two groups of two candidates, which share three clicks. One gate is 0."""

    words = normal(22, LEVELS, SIZE) * (np.arange(22) > 0)[:, None, None]
    clicks = [[[2, 3, 4], [5], []], [TITLES[3], [7, 8], [9]]]
    gates = np.float32([[0.9, 0.4, 0], [1, 0.7, 0.3]])
    candidates = [[[3, 10], [11, 12, 13, 14]], [[15], TITLES[3]]]

    def check(self, layer, plain):
        """`plain` takes one candidate's words, and its clicks' words and gates."""
        clicks, candidates = (
            tf.stack(list(map(padded, x))) for x in (self.clicks, self.candidates)
        )
        words = tf.constant(self.words)
        expected = [
            plain(self.words[ids], [self.words[click] for click in own], gates)
            for own, gates, shown in zip(self.clicks, self.gates, self.candidates, strict=True)
            for ids in shown
        ]
        pairing = Pairing(words, clicks, tf.constant(self.gates), words, candidates)
        assert_close(layer(pairing), expected)

    def test_2dcnn(self):
        layer = perturbed(PlaneInteractor(3))

        def plain(candidate, clicks, gates):
            image = np.zeros((1, TITLE_LENGTH, TITLE_LENGTH, 3), "float32")
            for channel, (click, gate) in enumerate(zip(clicks, gates, strict=True)):
                products = np.einsum("ils,jls->ij", click, candidate) * gate / SIZE**0.5
                image[0, : len(click), : len(candidate), channel] = products
            for convolve in layer.convolutions:
                image = tf.nn.max_pool2d(tf.nn.relu(convolve(image)), 3, 3, "SAME")
            return np.ravel(image)

        self.check(layer, plain)

    def test_knrm(self):
        centres = np.array([1, 0.9, 0.7, 0.5, 0.3, 0.1, -0.1, -0.3, -0.5, -0.7, -0.9])

        def plain(candidate, clicks, gates):
            features = np.zeros((LEVELS, 11))
            for click, gate in zip(clicks, gates, strict=True):
                units = (x / np.linalg.norm(x, axis=2, keepdims=True) for x in (click, candidate))
                cosines = np.einsum("ils,jls->ijl", *units)[..., None]
                counts = np.exp(-((cosines - centres) ** 2) / (2 * 0.1**2)).sum(axis=0)
                features += gate * np.log1p(counts).sum(axis=0)
            return 0.1 * features.ravel()

        self.check(KernelInteractor(LEVELS), plain)

    def test_mhai(self):
        layer = perturbed(AttentionInteractor(SIZE, 2, 3))

        def plain(candidate, clicks, gates):
            by_click = []
            for click, gate in zip(clicks, gates, strict=True):
                mixed = attend(
                    layer.pair_encoder.attention, np.vstack([candidate, click]).sum(axis=1)
                )
                by_click += [gate * pool(layer.pair_encoder.pooling, mixed)] if gate else []
            return pool(layer.pooling, np.array(by_click))

        self.check(layer, plain)

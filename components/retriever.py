"""Retriever: fits the two towers that shortlist current articles for `recommend`."""

from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
import tensorflow_recommenders as tfrs

from components.data.article_table import ArticleTable
from components.data.negative_sampling import sample_clicks
from components.data.splits import Fitted, Split
from components.data.trained import WEIGHTS, load_vocabulary, new_towers
from components.data.weights import save_weights
from components.support.progress import track
from models.encoded import Tensor
from models.fitting.optimizer import LazyAdam
from models.two_tower import SIZE, TwoTower
from serving.files import write_json

EPOCHS = 3
BATCH_SIZE = 256
LEARNING_RATE = 0.002
TEMPERATURE = 0.1
RECALL_AT = 100
# The towers have few weights, and the newest impressions say most about current articles.
NEWEST_IMPRESSIONS = 100_000


class Pairs(NamedTuple):
    """Pairs of a history and the click that followed it, as rows of the article table."""

    history: np.ndarray  # [clicks, longest history]
    clicked: np.ndarray  # [clicks]
    shown: np.ndarray  # every article that the impressions offered, once


def retriever(*, train: Path, transformed: Path, text: Path, seed: int, out: Path) -> None:
    """Train the towers, and keep the weights with the best validation recall, even if untrained."""
    keras.utils.set_random_seed(seed)
    vocabulary, fitted = load_vocabulary(train, transformed, text), Fitted(transformed)
    towers = new_towers(vocabulary)
    table = ArticleTable(Split(train).articles(), vocabulary, TwoTower.features)
    chunks = tf.data.Dataset.from_tensor_slices(table.features["title"]).batch(4096)
    titles = tf.concat([towers.titles(chunk) for chunk in chunks], axis=0)
    fit, validation = (_pairs(split, table) for split in (fitted.fit, fitted.validation))
    shares = np.bincount(fit.clicked, minlength=len(titles)).astype("float32") / len(fit.clicked)
    task = tfrs.tasks.Retrieval(temperature=TEMPERATURE, remove_accidental_hits=True)
    optimizer = LazyAdam([weight.value for weight in towers.trainable_weights])

    def articles(rows: Tensor) -> Tensor:
        """Encode the articles at `rows` of the table, each distinct one only once."""
        distinct, places = tf.unique(tf.reshape(tf.maximum(rows, 0), [-1]))
        categories = tf.gather(table.features["category"], distinct)
        vectors = towers.articles(tf.gather(titles, distinct), categories)
        return tf.gather(vectors, tf.reshape(places, tf.shape(rows)))

    def readers(history: Tensor) -> Tensor:
        """Encode each reader from a history of table rows."""
        return towers.readers(articles(history), history > 0)

    @tf.function(input_signature=[tf.TensorSpec([None] * n, tf.int32) for n in (2, 1)])
    def step(history: Tensor, clicked: Tensor) -> None:
        """Take one gradient step on a batch of histories and the clicks that followed them."""
        with tf.GradientTape() as tape:
            loss = task(
                readers(history),
                articles(clicked),
                candidate_ids=clicked,
                # Other readers' clicks are the negatives, so correct for their popularity.
                candidate_sampling_probability=tf.gather(shares, clicked),
            )
        optimizer.apply(tape.gradient(loss, optimizer.variables), tf.constant(LEARNING_RATE))

    def recall() -> float:
        """The share of validation clicks whose article is among those retrieved."""
        count = min(RECALL_AT, -(-len(validation.shown) // 10))
        index = tfrs.layers.factorized_top_k.BruteForce(k=count)
        index.index(articles(validation.shown), tf.constant(validation.shown))
        metric = tfrs.metrics.FactorizedTopK(index, ks=[count])
        for start in range(0, len(validation.clicked), 4 * BATCH_SIZE):
            history, clicked = (part[start : start + 4 * BATCH_SIZE] for part in validation[:2])
            metric.update_state(readers(history), tf.zeros([len(clicked), SIZE]), clicked)
        return float(metric.result()[0])

    towers.initialise_reader_bias(articles(fit.clicked))
    random = np.random.default_rng(seed)
    recalls = [recall()]
    save_weights(towers, out / WEIGHTS)
    for _ in track(range(EPOCHS), "Training the retriever"):
        order = random.permutation(len(fit.clicked))
        for batch in np.array_split(order, -(-len(order) // BATCH_SIZE)):
            step(fit.history[batch], fit.clicked[batch])
        recalls.append(recall())
        if recalls[-1] > max(recalls[:-1]):
            save_weights(towers, out / WEIGHTS)
    write_json(out / "training.json", {"validation_recall_by_epoch": recalls})


def _pairs(split: Split, table: ArticleTable) -> Pairs:
    """Pair each click in the split's newest impressions with its reader's history."""
    shards = split.impressions()
    newest = next(shards)
    for shard in shards:
        newest = pd.concat([newest, shard]).nlargest(NEWEST_IMPRESSIONS, "time")
    parts, shown = [], []
    for start in range(0, len(newest), 5000):
        rows = newest[start : start + 5000].drop(columns="time")
        columns = {name: tf.constant(values.tolist()) for name, values in rows.items()}
        clicks = sample_clicks(columns, table, negatives=1, seed=tf.constant([0, 0]))
        history = tf.RaggedTensor.from_tensor(clicks.history, padding=-1)
        parts.append((tf.gather(history, clicks.impression), clicks.candidates[:, 0]))
        shown.append(table.rows(columns["candidates"]).values)
    history, clicked = (tf.concat(part, axis=0) for part in zip(*parts, strict=True))
    return Pairs(history.to_tensor(-1).numpy(), clicked.numpy(), np.unique(np.concatenate(shown)))

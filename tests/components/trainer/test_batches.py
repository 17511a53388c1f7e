from collections import Counter

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from components.data.article_table import ArticleTable
from components.data.records import write_shard
from components.data.splits import Split, Summary
from components.trainer.batches import Batches
from models.features.featuriser import Vocabulary
from models.fitting.settings import TrainSettings
from models.settings import ARTICLE_COLUMNS

NUMBERS = range(1, 301)


@pytest.fixture(scope="module")
def logs():
    """Impression `n` is user `n`'s, so a batch shows where each of its clicks came from."""
    random, rows = np.random.default_rng(0), []
    for number in NUMBERS:
        shown = random.choice(NUMBERS, random.integers(1, 16), replace=False)
        # Ids past 300 are of deleted articles.
        history = random.integers(1, 330, random.choice([0, random.integers(80)], p=[0.1, 0.9]))
        rows.append((number, history.tolist(), shown, random.random(len(shown)) < 0.25))
    return pd.DataFrame(rows, columns=["user", "history", "shown", "clicked"]).set_index("user")


@pytest.fixture(scope="module")
def batches_of(logs, tmp_path_factory):
    split, names = Split(tmp_path_factory.mktemp("split")), [str(number) for number in NUMBERS]
    columns = {
        "id": names,
        "user": names,
        "time": 0,
        "history": [" ".join(map(str, ids)) for ids in logs["history"]],
        "candidates": [" ".join(map(str, ids)) for ids in logs["shown"]],
        "labels": ["".join(map(str, clicked.astype(int))) for clicked in logs["clicked"]],
    }
    impressions = pd.DataFrame(columns)
    nothing_to_learn = ~(
        impressions["labels"].str.contains("0") & impressions["labels"].str.contains("1")
    )
    write_shard(split.shard(0), impressions[nothing_to_learn])
    write_shard(split.shard(1), impressions[~nothing_to_learn][:100])
    write_shard(split.shard(2), impressions[~nothing_to_learn][100:])
    split.write_summary(Summary(len(logs), int(logs["clicked"].map(sum).sum()), True, 0, 0))
    # Article `n` has the category `n`, which tells it apart in a batch.
    articles = pd.DataFrame(dict.fromkeys(ARTICLE_COLUMNS, names))
    vocabulary = Vocabulary(names, np.zeros((310, 2)), categories=names, users=names)
    table = ArticleTable(articles, vocabulary, ("title", "category", "user"))
    return lambda seed=0, **keys: Batches(
        [split], table, TrainSettings(batch_size=20, **keys), seed
    )


@pytest.fixture(scope="module")
def batches(batches_of):
    return batches_of()


def clicks_of(examples):
    """Each click's user, history, article and negatives."""
    clicks = []
    for example in examples:
        batch, mask, _ = tf.nest.map_structure(np.asarray, example)
        names = batch.articles["category"]
        for reader, rows in zip(batch.readers[mask > 0], batch.candidates[mask > 0], strict=True):
            history = batch.history[reader]
            click, *negatives = names[rows].tolist()
            clicks.append(
                (batch.users[reader], names[history[history >= 0]].tolist(), click, negatives)
            )
    return clicks


def test_an_epoch_has_every_click_once_with_its_own_history_and_negatives(batches, logs):
    clicks = clicks_of(batches.epoch(0))
    assert Counter((user, click) for user, _, click, _ in clicks) == Counter(
        (user, click)
        for user, _, shown, clicked in logs.itertuples()
        if not clicked.all()
        for click in shown[clicked]
    )
    for user, history, _, negatives in clicks:
        logged, shown, clicked = logs.loc[user]
        assert history == ([id_ for id_ in logged if id_ <= 300][::-1][:50] or [0])
        assert len(negatives) == 4 and set(negatives) <= set(shown[~clicked])
        assert len(set(negatives)) == min(4, sum(~clicked))


def test_a_batch_holds_each_article_and_reader_once_and_little_padding(batches):
    padding, widths = [], []
    for batch, mask, clicks in batches.epoch(0):
        names = batch.articles["category"].numpy()
        assert names[0] == 0 and len(set(names)) == len(names)
        assert len(set(batch.users.numpy())) == len(batch.users)
        assert 17 <= len(mask) == clicks <= 20
        assert np.any(batch.history[:, -1] >= 0)
        padding.append(np.mean(batch.history < 0))
        widths.append(batch.history.shape[1])
    assert np.median(padding) < 0.15
    assert widths[::2] != sorted(widths[::2])


def test_an_epoch_depends_on_its_number_and_the_seed_alone(batches, batches_of):
    def drawn(examples):
        return {(user, click): rest for user, _, click, rest in clicks_of(examples)}

    first = list(batches.epoch(0))
    assert clicks_of(batches_of().epoch(0, skip=5)) == clicks_of(first[5:])
    assert drawn(batches.epoch(1)) != drawn(first)
    assert drawn(batches_of(seed=1).epoch(0)) not in (drawn(first), drawn(batches.epoch(1)))


def test_batches_for_xla_hold_the_same_clicks_in_few_shapes(batches, batches_of):
    padded = list(batches_of(xla=True).epoch(0))
    assert clicks_of(padded) == clicks_of(batches.epoch(0))
    shapes = {str([part.shape for part in tf.nest.flatten(example)]) for example in padded}
    assert len(shapes) <= 5 < len(padded) / 4

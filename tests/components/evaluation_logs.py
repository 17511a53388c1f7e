"""Small splits, written as ExampleGen writes them, and scores for them."""

import numpy as np
import pandas as pd

from components.data.evaluation.files import INFERENCE_FILE, PREDICTION_FILE, write_figures
from components.data.evaluation.scores import SCORES_FILE, Scores, write_scores
from components.data.metrics import ranks
from components.data.prediction import RankBatch, write_prediction
from components.data.records import COLUMNS, write_shard
from components.data.splits import Split, Summary
from models.settings import ARTICLE_COLUMNS, ENTITY_SIZE

HOUR = 3600


def write_split(folder, rows, articles, shard_size=10):
    """Each row has `records.COLUMNS`."""
    folder.mkdir()
    impressions, split = pd.DataFrame(rows, columns=COLUMNS), Split(folder)
    for number, first in enumerate(range(0, len(rows), shard_size)):
        write_shard(split.shard(number), impressions[first : first + shard_size])
    shown = impressions.assign(article=impressions["candidates"].str.split()).explode("article")
    times = shown.groupby("article")["time"].agg(first_shown="min", last_shown="max")
    table = articles[list(ARTICLE_COLUMNS)].join(times.astype("Int64"), on="id")
    table["published"] = pd.Series(articles.get("published"), table.index, "Int64")
    table.to_parquet(split.articles_file, index=False)
    np.savez(split.entities_file, ids=np.array([], str), vectors=np.zeros((0, ENTITY_SIZE)))
    labels, time = "".join(impressions["labels"]), impressions["time"].tolist()
    split.write_summary(Summary(len(rows), labels.count("1"), bool(labels), min(time), max(time)))
    return folder


def random_rows(count, first_hour, articles, seed):
    """Clicks come first, ids are out of order, and some readers are cold or click nothing."""
    random = np.random.default_rng(seed)
    rows = []
    for number in range(count):
        ids = random.permutation(articles["id"].to_numpy())
        candidates, history = ids[: random.integers(3, 12)], ids[20 : 20 + number * 7 % 63]
        labels = ("1" * ((number + 1) % 3)).ljust(len(candidates), "0")
        user, time = f"reader-{number % 20}", (first_hour + number) * HOUR
        rows.append(
            (str(900 - number), user, time, " ".join(history), " ".join(candidates), labels)
        )
    return rows


def write_inference(folder, split, scorer):
    """BulkInferrer's folder, with `scorer(impression)` as the model."""
    folder.mkdir()
    shards = []
    for shard in Split(split).impressions():
        rows = [np.float32(scorer(impression)) for impression in shard.itertuples()]
        shards.append(Scores(shard["id"].tolist(), np.array([*map(len, rows)]), np.hstack(rows)))
    write_scores(folder / SCORES_FILE, shards)
    ranked = [RankBatch(ids, counts, ranks(values, counts, ids)) for ids, counts, values in shards]
    write_prediction(folder / PREDICTION_FILE, ranked)
    costs = {"impressions_per_second": 250, "candidates_per_second": 1750, "export_bytes": 3e6}
    write_figures(folder / INFERENCE_FILE, costs)
    return folder


def with_skill(skill, seed=0):
    """A scorer that adds `skill` times the label to noise."""
    random = np.random.default_rng(seed)
    return lambda row: [skill * int(label) + random.normal() for label in row.labels]

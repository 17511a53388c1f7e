"""Evaluator: one model's scores against one split's labels, a shard at a time."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from components.data.evaluation.files import EVALUATION_FILE, IMPRESSIONS_FILE, write_figures
from components.data.evaluation.impressions import id_lists
from components.data.evaluation.scores import SCORES_FILE, read_scores
from components.data.evaluation.uncertainty import reader_numbers
from components.data.impressions import clicked, listed_ids
from components.data.metrics import METRICS, impression_metrics, impression_of, ranks, summarise
from components.data.splits import Fitted, Split
from components.evaluator.slices import slice_metrics
from components.evaluator.top_ranks import TopRanks


def evaluator(*, scores: Path, split: Path, train: Path, transformed: Path, out: Path) -> None:
    """Write the metrics, overall and by slice, and each impression's for the paired tests."""
    logs, fitted = Split(split), Fitted(transformed)
    training_clicks = fitted.clicks(with_validation=True)
    articles = _article_table(logs, Split(train), training_clicks)
    article_ids = pa.array(articles["id"], pa.large_string())
    known = pa.concat_arrays([logs.article_ids(), Split(train).article_ids()])
    trained_users = pd.Index(fitted.users)
    top_ranks = TopRanks(articles, sum(training_clicks.values()))

    tables, click_tables, first = [], [], 0
    for shard, scored in zip(logs.impressions(), read_scores(scores / SCORES_FILE), strict=True):
        if shard["id"].tolist() != scored.ids:
            raise ValueError(f"The scores in {scores} are not for the impressions in {split}.")
        candidates, counts = id_lists(shard["candidates"])
        rows, labels = pc.index_in(candidates, article_ids).to_numpy(), clicked(shard["labels"])
        top_ranks.add(rows, ranks(scored.values, counts, scored.ids), counts)
        table = impression_metrics(scored.values, labels, counts, scored.ids).assign(
            reader=reader_numbers(shard["user"], first),
            history=_known_clicks(shard["history"], known),
            trained_on=trained_users.get_indexer(shard["user"]) >= 0,
        )
        tables.append(table)
        clicks = articles[["category", "fresh"]].iloc[rows[labels]]
        click_tables.append(clicks.assign(impression=first + impression_of(counts)[labels]))
        first += len(shard)

    impressions, clicks = pd.concat(tables, ignore_index=True), pd.concat(click_tables)
    counted = impressions.dropna()
    slices = slice_metrics(counted, clicks[clicks["impression"].isin(counted.index)])
    figures = summarise(impressions) | top_ranks.summary()
    write_figures(
        out / EVALUATION_FILE, figures | {"sampled": logs.summary.sampled, "slices": slices}
    )
    readers = pd.factorize(counted["reader"])[0].astype(np.int32)
    counted[list(METRICS)].assign(reader=readers).to_parquet(out / IMPRESSIONS_FILE, index=False)


def _known_clicks(histories: pd.Series, known: pa.Array) -> np.ndarray:
    """The length of each history without deleted articles, which a model never sees."""
    ids, rows = listed_ids(histories)
    found = pc.is_in(ids, known.cast(ids.type)).to_numpy(zero_copy_only=False)
    return np.bincount(rows[found], minlength=len(histories))


def _article_table(split: Split, train: Split, clicks: dict[str, int]) -> pd.DataFrame:
    """Each article's category, whether train lacks it (`fresh`), and its training clicks."""
    articles = split.articles(["id", "category"])
    return articles.assign(
        fresh=~articles["id"].isin(train.articles(["id"])["id"]),
        clicks=articles["id"].map(clicks).fillna(0).astype(np.int64),
    )

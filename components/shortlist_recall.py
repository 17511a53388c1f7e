"""How many of the articles that readers went on to click were in `recommend`'s shortlist."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from components.data.evaluation.files import RECALL_FILE, write_figures
from components.data.impressions import listed_ids
from components.data.splits import Split, merge_articles
from models.settings import ARTICLE_COLUMNS
from serving.export.saved_model import Export
from serving.registry.articles import is_recent
from serving.request_sizes import count_ids, split_readers
from serving.settings import MAX_HISTORY, ServingSettings

MOMENTS = 8
READERS_A_MOMENT = 64


def shortlist_recall(
    *, export: Path, split: Path, splits: list[Path], settings: ServingSettings, out: Path
) -> None:
    """Replay a few moments of `split`, each with only what `splits` had shown by then."""
    logs = [Split(folder) for folder in splits]
    samples = _samples(Split(split))
    moments = [int(sample["time"].min()) for sample in samples]
    pools = pools_before(moments, logs, settings.current_hours)
    articles = merge_articles(logs)[list(ARTICLE_COLUMNS)]
    model = Export(export / "model")
    clicks: list[tuple[bool, bool, float]] = []
    for sample, pool in zip(samples, pools, strict=True):
        model.load_catalog(articles.assign(current=articles["id"].isin(pool)))
        shortlists = [settings.shortlist] * len(sample)
        for part in split_readers(count_ids(sample["history"]), shortlists):
            clicks += _outcomes(model, sample[part], pool)
    shares = pd.DataFrame(clicks, columns=["in_pool", "recall", "random_recall"]).mean()
    write_figures(
        out / RECALL_FILE,
        {
            **shares.to_dict(),
            "shortlist": settings.shortlist,
            "pool": pd.Series([len(pool) for pool in pools]).mean(),
            "current_hours": settings.current_hours,
            "moments": len(moments),
            "impressions": sum(map(len, samples)),
            "clicks": len(clicks),
        },
    )


def pools_before(moments: list[int], logs: list[Split], current_hours: float) -> list[set[str]]:
    """For each of the ascending `moments`, what a catalog made just then would call current."""
    showings = []
    for shard in (shard for split in logs for shard in split.impressions()):
        ids, rows = listed_ids(shard["candidates"])
        times = shard["time"].to_numpy()[rows]
        # Only an article's last showing between two moments matters.
        table = pa.table(
            {"id": ids, "time": times, "gap": np.searchsorted(moments, times, "right")}
        )
        showings.append(table.group_by(["id", "gap"]).aggregate([("time", "max")]))
    shown = pa.concat_tables(showings).to_pandas()
    published = merge_articles(logs).set_index("id")["published"].dropna()
    pools = []
    for moment in moments:
        last_shown = shown[shown["time_max"] < moment].groupby("id")["time_max"].max()
        last_news = published[published < moment].combine_first(last_shown)
        pools.append(set(last_news.index[is_recent(last_news, current_hours)]))
    return pools


def _samples(split: Split) -> list[pd.DataFrame]:
    """The first impressions with a click in each of several equal stretches of the split."""

    def with_clicks() -> Iterator[pd.DataFrame]:
        first = 0
        for shard in split.impressions():
            numbered = shard.set_axis(range(first, first := first + len(shard)))
            yield numbered[numbered["labels"].str.contains("1")]

    by_time = pd.concat(shard["time"] for shard in with_clicks()).sort_values(kind="stable").index
    stretches = [rows[:READERS_A_MOMENT] for rows in np.array_split(by_time.to_numpy(), MOMENTS)]
    wanted = np.concatenate(stretches)
    chosen = pd.concat(shard[shard.index.isin(wanted)] for shard in with_clicks())
    return [chosen.loc[rows] for rows in stretches if len(rows)]


def _outcomes(
    model: Export, sample: pd.DataFrame, pool: set[str]
) -> Iterator[tuple[bool, bool, float]]:
    """For each click: could it be recommended, was it shortlisted, and its chance at random."""
    histories = [history.split()[-MAX_HISTORY:] for history in sample["history"]]
    answer = model.call(
        "recommend",
        user=sample["user"].tolist(),
        history=[" ".join(history) for history in histories],
        category=[""] * len(sample),
    )
    if any(answer["error"]):
        raise RuntimeError(f"`recommend` refused a reader: {max(answer['error']).decode()}")
    for row, history, listed in zip(
        sample.itertuples(), histories, answer["shortlist"], strict=True
    ):
        shortlist, unread = listed.decode().split(), pool.difference(history)
        for article, label in zip(row.candidates.split(), row.labels, strict=True):
            if label == "1":
                chance = len(shortlist) / len(unread) if article in unread else 0.0
                yield article in unread, article in shortlist, chance

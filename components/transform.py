"""Transform: holds out the end of train, shuffles the rest, and counts words and clicks."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from components.data.impressions import clicked_ids, count_values, has_both_labels
from components.data.records import SHARD_SIZE, read_shard, write_shard
from components.data.splits import Fitted, Split, Summary
from components.data.words import article_batches, words_in
from components.support.beam import combine_shards, total_counts
from components.support.settings import BeamOptions
from models.errors import InputError

MAX_VALIDATION = 20_000
# A worker holds this many shards, from evenly spaced parts of the log, and shuffles them together.
_SHUFFLED_SHARDS = 16
# Where an impression stands in time. Its place in the file settles ties.
_ORDER = ["time", "shard", "row"]
_Place = tuple[float, ...]


def transform(*, train: Path, validation_share: float, beam: BeamOptions, out: Path) -> None:
    """Write a `Fitted`, given ExampleGen's folder for the training split."""
    split, fitted = Split(train), Fitted(out)
    run = partial(combine_shards, beam=beam, out=out)
    shards = list(enumerate(split.shards))
    latest = run(_usable, _latest, shards, description="Finding the end of train")
    starts = _held_out_starts(latest, validation_share)

    parts = (fitted.fit, fitted.validation, fitted.gate)
    for part in parts:
        part.folder.mkdir()
    group_count = -(-len(shards) // _SHUFFLED_SHARDS)
    groups = [shards[first::group_count] for first in range(group_count)]
    divide = partial(_divide, starts=starts, fitted=fitted)
    in_logs = run(divide, total_counts, groups, description="Shuffling impressions")
    for part in parts:
        part.write_summary(_summary(part.folder.name, in_logs))

    batches = article_batches(len(split.article_ids()))
    in_text = run(partial(_count_text, split), total_counts, batches, description="Counting words")
    counts = pd.concat([in_logs[~in_logs["kind"].str.endswith(" time")], in_text])
    counts = counts[counts["value"] != ""]
    counts = counts.sort_values(["kind", "count", "value"], ascending=[True, False, True])
    counts.to_parquet(fitted.counts_file, index=False)


def _read(numbered: tuple[int, Path]) -> pd.DataFrame:
    """Read a `(number, path)` shard, adding the columns `shard` and `row`."""
    number, path = numbered
    return read_shard(path).reset_index(names="row").assign(shard=number)


def _usable(numbered: tuple[int, Path]) -> pd.DataFrame:
    """The time, shard and row of each impression that has both a click and a non-click."""
    impressions = _read(numbered)
    return impressions.loc[has_both_labels(impressions), _ORDER].assign(count=1)


def _latest(usable: pd.DataFrame) -> pd.DataFrame:
    """Keep the newest `MAX_VALIDATION` rows, and one more whose `count` stands for the older."""
    kept = usable.sort_values(_ORDER).tail(MAX_VALIDATION + 1).reset_index(drop=True)
    if len(kept):
        kept.loc[0, "count"] = usable["count"].sum() - kept["count"][1:].sum()
    return kept


def _held_out_starts(latest: pd.DataFrame, share: float) -> tuple[_Place, _Place]:
    """Where validation and the gate start. They halve the last `share` of usable impressions."""
    usable = int(latest["count"].sum())
    if usable < 2:
        raise InputError(
            "Training needs at least 2 impressions with both a click (-1) and a non-click "
            f"(-0), and the behaviors.tsv of data.train has {usable}. Use a larger, "
            "labelled split."
        )
    size = min(max(round(share * usable), 1), usable - 1, MAX_VALIDATION)
    places = [*latest[_ORDER].itertuples(index=False, name=None), (np.inf,)]
    return places[-1 - size], places[-1 - size // 2]


def _divide(
    group: list[tuple[int, Path]], starts: tuple[_Place, _Place], fitted: Fitted
) -> pd.DataFrame:
    """Shuffle a group of shards, and write their rows to `fit`, `validation` and `gate`.

    Returns counts of their users, clicks and times.
    """
    impressions = pd.concat(map(_read, group), ignore_index=True)
    impressions = impressions.sample(frac=1, random_state=group[0][0])
    places = list(impressions[_ORDER].itertuples(index=False))
    late, last = (np.array([place >= start for place in places]) for start in starts)
    usable = has_both_labels(impressions)
    counts = [
        count_values("user", impressions["user"][~late]),
        count_values("train click", clicked_ids(impressions)),
    ]
    for part, rows in (
        (fitted.fit, impressions[~late]),
        (fitted.validation, impressions[late & ~last & usable]),
        (fitted.gate, impressions[last & usable]),
    ):
        # No part has more shards than the group, so the group's numbers are free for it to use.
        for (number, _), first in zip(group, range(0, len(rows), SHARD_SIZE), strict=False):
            write_shard(part.shard(number), rows[first : first + SHARD_SIZE])
        counts.append(count_values(f"{part.folder.name} click", clicked_ids(rows)))
        counts.append(count_values(f"{part.folder.name} time", rows["time"]))
    return pd.concat(counts)


def _summary(part: str, counts: pd.DataFrame) -> Summary:
    """One part's size and time span, from `_divide`'s counts."""
    times, clicks = (counts[counts["kind"] == f"{part} {kind}"] for kind in ("time", "click"))
    seconds = times["value"].astype(np.int64)
    return Summary(
        impressions=int(times["count"].sum()),
        clicks=int(clicks["count"].sum()),
        labelled=True,
        first_time=int(min(seconds, default=0)),
        last_time=int(max(seconds, default=0)),
    )


def _count_text(split: Split, batch: slice) -> pd.DataFrame:
    """Count the words, categories and subcategories of some of the articles."""
    articles = split.articles(["category", "subcategory", "title", "abstract"])[batch]
    words, _ = words_in(articles["title"] + " " + articles["abstract"])
    labels = [count_values(name, articles[name]) for name in ("category", "subcategory")]
    return pd.concat([count_values("word", words), *labels])

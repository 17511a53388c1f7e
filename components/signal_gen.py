"""SignalGen: the lists that a live model learns from, with their signals as of each list's time."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from components.data.impressions import has_both_labels
from components.data.replay.events import Replay, open_replay
from components.data.replay.examples import write_examples
from components.data.splits import Fitted, Split
from components.support.beam import map_shards
from components.support.settings import BeamOptions
from models.fitting.signal_lists import RANK, RECOMMEND

# The networks are small, and gain little from more than the newest so many lists.
MAX_SHOWN_LISTS = {"fit": 50_000, "validation": 5_000}
# The content model has to score each of validation's, which is the slow part.
MAX_VALIDATION_SHORTLISTS = 2_000
_LISTS_A_SHARD = 2_000


def signal_gen(
    *, events: Path, transformed: Path, shortlist: int, beam: BeamOptions, out: Path
) -> None:
    """Write examples for both tasks: the logged lists, and a shortlist for each sampled click.

    Shortlists lack the retriever's picks, since the retriever has learned from these very clicks.
    """
    fitted, replay = Fitted(transformed), Replay(events)
    clicks = replay.sampled_clicks()
    start, end = fitted.validation.summary.first_time, fitted.validation.summary.last_time
    requests = {
        (RECOMMEND, "fit"): clicks[clicks["time"] < start],
        (RECOMMEND, "validation"): clicks[clicks["time"].between(start, end)].tail(
            MAX_VALIDATION_SHORTLISTS
        ),
    }
    if replay.has_showings:
        for part, most in MAX_SHOWN_LISTS.items():
            requests[RANK, part] = _newest(getattr(fitted, part), most)

    shards = []
    for (task, part), frame in requests.items():
        for first in range(0, len(frame), _LISTS_A_SHARD):
            shards.append(path := out.absolute() / f"{task}-{part}-{first:09}.requests")
            frame[first : first + _LISTS_A_SHARD].to_parquet(path)
    work = partial(_write_shard, events.absolute(), shortlist)
    map_shards(work, shards, beam=beam, out=out, description="Computing signals")
    for path in shards:
        path.unlink()


def _newest(split: Split, most: int) -> pd.DataFrame:
    """Up to `most` of the newest impressions with a click and a non-click, in time order."""
    newest = None
    for shard in split.impressions():
        newest = pd.concat([newest, shard[has_both_labels(shard)]])
        newest = newest.sort_values("time", kind="stable").tail(most)
    return newest


def _write_shard(events: Path, shortlist: int, requests: Path) -> None:
    """Compute the signals for one file of requests, and write them beside it as examples."""
    replay, frame = open_replay(events), pd.read_parquet(requests)
    is_shortlist = "clicked" in frame
    if is_shortlist:
        frame = _shortlisted(replay, frame, shortlist)
    if len(frame):
        write_examples(requests.with_suffix(".parquet"), *replay.with_signals(frame, is_shortlist))


def _shortlisted(replay: Replay, clicks: pd.DataFrame, size: int) -> pd.DataFrame:
    """Each click as an impression of its shortlist. One that the shortlist missed is left out."""
    lists = replay.shortlists(replay.requests(clicks), size)
    labels = [
        "".join(np.where(articles == clicked, "1", "0"))
        for articles, clicked in zip(lists, replay.numbers(clicks["clicked"]), strict=True)
    ]
    frame = clicks.assign(candidates=replay.joined(lists), labels=labels)
    return frame[has_both_labels(frame)]

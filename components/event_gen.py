"""EventGen: the showings and clicks of some splits as timed events, and a sample of the clicks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from components.data.impressions import clicked, listed_ids
from components.data.replay.events import (
    ARTICLES_FILE,
    CLICKS_FILE,
    EVENTS_FILE,
    SETTINGS_FILE,
    USERS_FILE,
)
from components.data.splits import Split, merge_articles
from models.features.live.event_log import Events
from models.features.live.settings import SignalSettings
from models.features.live.timeline import END_OF_TIME, NEVER, pair

_COLUMNS = [*Events._fields]


def event_gen(*, splits: Sequence[Path], settings: SignalSettings, sample: int, out: Path) -> None:
    """Write a `Replay` of `splits`, with a sample of up to `sample` clicks of the last one."""
    logs = [Split(folder) for folder in splits]
    timed = [split.clicks() for split in logs]
    articles = _article_table(logs, [clicks for clicks in timed if clicks is not None])
    reader = _EventReader(pa.array(articles["id"], pa.large_string()))
    shown, clicks, asked = zip(*map(reader.read, logs, timed), strict=True)

    showings = pd.concat(shown)
    arrays = {f"shown_{name}": showings[name] for name in _COLUMNS}
    arrays |= {f"click_{name}": pd.concat(part[name] for part in clicks) for name in _COLUMNS}
    np.savez(out / EVENTS_FILE, list_sizes=showings["list_sizes"], **arrays)
    articles.to_parquet(out / ARTICLES_FILE)
    users = pd.Series(list(reader.users), dtype="str", name="id")
    users.to_frame().to_parquet(out / USERS_FILE)
    (out / SETTINGS_FILE).write_text(settings.model_dump_json())
    _sample_clicks(asked, logs[-1], users, articles["id"], sample).to_parquet(out / CLICKS_FILE)


def _article_table(logs: list[Split], clicks: list[pd.DataFrame]) -> pd.DataFrame:
    """Build the table of every article that the logs list or `clicks` mention.

    Row 0 is padding. An article that only a click mentions has no text, and is not `listed`.
    """
    listed = merge_articles(logs).set_index("id")[["title", "category", "subcategory"]]
    ids = pd.Index(pd.concat([pd.Series([""]), listed.index.to_series()]), name="id")
    for table in clicks:
        ids = ids.union(pd.Index(table["article"].unique(), name="id"), sort=False)
    text = listed.reindex(ids).fillna("")
    metadata = pd.concat(split.article_metadata() for split in logs)
    metadata = metadata.drop_duplicates("id", keep="last").set_index("id")
    published = metadata["published"].astype("Int64").clip(NEVER + 1, END_OF_TIME)
    published = published.mask(metadata["draft"], END_OF_TIME)
    return text.assign(
        # The padding row comes first, so the empty label is number 0.
        **{name: pd.factorize(text[name])[0] for name in ("category", "subcategory")},
        published=published.reindex(ids).fillna(NEVER).astype(np.int64),
        listed=ids.isin(listed.index),
    ).reset_index()


class _EventReader:
    """Numbers articles and readers as it reads each split's events."""

    def __init__(self, article_ids: pa.Array) -> None:
        self.article_ids = article_ids
        self.users = {"": 0}

    def read(self, split: Split, timed: pd.DataFrame | None) -> tuple[pd.DataFrame, ...]:
        """Read a split's showings, its clicks, and the clicks that may be replayed as requests.

        `timed` holds the clicks with their own times, if the split has those.
        """
        shown, in_lists, first = [_no_events()], [_no_events()], 0
        # Sampled negatives were never shown.
        for shard in [] if split.summary.sampled and timed is not None else split.impressions():
            ids, rows = listed_ids(shard["candidates"])
            events = pd.DataFrame(
                {
                    "users": self._user_numbers(shard["user"])[rows],
                    "articles": self._article_numbers(ids),
                    "times": shard["time"].to_numpy()[rows].clip(NEVER + 1, END_OF_TIME - 1),
                    "list_sizes": np.bincount(rows)[rows].astype(np.int32),
                }
            )
            if not split.summary.sampled:
                shown.append(events)
            if split.summary.labelled:
                in_lists.append(events.assign(impression=first + rows)[clicked(shard["labels"])])
            first += len(shard)
        clicks = asked = pd.concat(in_lists)
        if timed is not None:
            clicks = pd.DataFrame(
                {
                    "users": self._user_numbers(timed["user"]),
                    "articles": self._article_numbers(pa.array(timed["article"])),
                    "times": (timed["time"] // 10**6).clip(NEVER + 1, END_OF_TIME - 1),
                }
            )
            # An anonymous click cannot be matched with its list, and would count twice.
            asked = pd.concat([asked, clicks[clicks["users"] > 0] if len(asked) else clicks])
        return pd.concat(shown), clicks, asked

    def _user_numbers(self, ids: pd.Series) -> np.ndarray:
        """Each reader's number. A reader not seen before gets the next one."""
        codes, distinct = pd.factorize(ids)
        numbers = [self.users.setdefault(user, len(self.users)) for user in distinct.tolist()]
        return np.array(numbers, np.int32)[codes]

    def _article_numbers(self, ids: pa.Array) -> np.ndarray:
        return np.asarray(pc.index_in(ids.cast(pa.large_string()), self.article_ids))


def _no_events() -> pd.DataFrame:
    """An empty frame with the columns and types of events."""
    types = dict.fromkeys([*_COLUMNS, "list_sizes"], np.int32) | {"times": np.int64}
    return pd.DataFrame({name: np.zeros(0, dtype) for name, dtype in types.items()})


def _sample_clicks(
    by_split: Sequence[pd.DataFrame], last: Split, users: pd.Series, ids: pd.Series, size: int
) -> pd.DataFrame:
    """Sample up to `size` of the `last` split's clicks to replay as requests.

    Only a reader's first click on an article counts. A click in a list has the list's time.
    """
    clicks = pd.concat(part.assign(last=part is by_split[-1]) for part in by_split)
    clicks = clicks.sort_values("times", kind="stable")
    repeated = pd.Index(pair(clicks["users"], clicks["articles"].to_numpy())).duplicated()
    is_first = ~repeated | (clicks["users"] == 0)
    clicks = clicks[is_first & clicks["last"] & (clicks["times"] >= last.summary.first_time)]
    table = pd.DataFrame(
        {
            "user": users.array[clicks["users"]],
            "time": clicks["times"].to_numpy(),
            "clicked": ids.array[clicks["articles"]],
        }
    )
    # By a hash, so that changing one click leaves the rest of the sample as it is.
    chosen = np.sort(np.argsort(pd.util.hash_pandas_object(table, index=False).to_numpy())[:size])
    impressions = clicks.reindex(columns=["impression"])["impression"].to_numpy()[chosen]
    table = table.iloc[chosen].assign(history=_histories(last, impressions))
    unread = [row.clicked not in row.history.split() for row in table.itertuples()]
    return table.loc[unread].reset_index(drop=True)


def _histories(split: Split, impressions: np.ndarray) -> list[str]:
    """The history of each impression, by its place in the split; empty for NaN."""
    found: dict[int, str] = {}
    first = 0
    for shard in [] if np.isnan(impressions).all() else split.impressions():
        column = shard["history"].set_axis(range(first, first := first + len(shard)))
        found |= column[column.index.isin(impressions)].to_dict()
    return [found.get(number, "") for number in impressions.tolist()]

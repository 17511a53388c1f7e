"""What ExampleGen and Transform write, as later steps read it. Imports no TensorFlow."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from components.data.records import read_shard

__all__ = ["Fitted", "Split", "Summary", "merge_articles", "merge_entities", "read_shard"]

CLICK_COLUMNS = ["user", "article", "time"]
METADATA_COLUMNS = ["id", "published", "updated", "draft", "deleted", "url", "tags"]
# An import adds these, for articles that are embargoed or deleted.
WAITING_TEXT = ["title", "category", "subcategory", "abstract"]


@dataclass(frozen=True)
class Summary:
    """A split's size, and its span in epoch seconds."""

    impressions: int
    clicks: int
    labelled: bool
    first_time: int
    last_time: int
    # Whether the candidates that were not clicked were drawn by an import, rather than logged.
    sampled: bool = False
    # What the split's leaderboard calls the file inside a submitted zip.
    submission_name: str = "prediction.txt"


class Split:
    """A folder of impressions. ExampleGen's also holds their articles and entity vectors."""

    def __init__(self, folder: Path) -> None:
        # Absolute, because a worker's current folder is not ours.
        self.folder = folder.absolute()
        self.articles_file = self.folder / "articles.parquet"
        self.entities_file = self.folder / "entities.npz"
        self.clicks_file = self.folder / "clicks.parquet"
        self.metadata_file = self.folder / "article_metadata.parquet"
        self._summary_file = self.folder / "summary.json"

    def shard(self, number: int) -> Path:
        """The path of the shard with this number."""
        return self.folder / f"impressions-{number:06}.tfrecord"

    @property
    def shards(self) -> list[Path]:
        return sorted(self.folder.glob("impressions-*.tfrecord"))

    @cached_property
    def summary(self) -> Summary:
        return Summary(**json.loads(self._summary_file.read_text()))

    def write_summary(self, summary: Summary) -> None:
        self._summary_file.write_text(json.dumps(asdict(summary), indent=2))

    def impressions(self) -> Iterator[pd.DataFrame]:
        """Read the impressions, one data frame for each shard."""
        return map(read_shard, self.shards)

    def articles(self, columns: list[str] | None = None) -> pd.DataFrame:
        """Read the split's articles: `ARTICLE_COLUMNS`, then three times in epoch seconds.

        `published` is null unless an import gave it. `first_shown` and `last_shown` are null for an
        article that was never a candidate.
        """
        return pd.read_parquet(self.articles_file, columns=columns)

    def article_metadata(self) -> pd.DataFrame:
        """Read each article's publication state, URL and tags (`METADATA_COLUMNS`).

        `published` is in epoch seconds, and `updated` in microseconds. The newest split that
        `pipeline.import_logs` wrote covers all the publisher's articles, even those that
        `articles()` lacks. A split without a metadata file gets default values.
        """
        if self.metadata_file.exists():
            metadata = pd.read_parquet(self.metadata_file)
            return metadata.assign(tags=[list(tags) for tags in metadata["tags"]])
        articles = self.articles(["id", "published"]).astype({"published": "Int64"})
        undated = articles["published"].isna()
        return articles.assign(
            updated=pd.Series(dtype="Int64"),
            draft=undated & ~undated.all(),
            deleted=False,
            url="",
            tags=[[] for _ in range(len(articles))],
        )

    def clicks(self) -> pd.DataFrame | None:
        """Every click, oldest first, or None if the source has only MIND's files.

        The columns are `user` (empty if anonymous), `article` and `time` in epoch microseconds.
        """
        if not self.clicks_file.exists():
            return None
        return pd.read_parquet(self.clicks_file).sort_values(
            "time", kind="stable", ignore_index=True
        )

    def article_ids(self) -> pa.Array:
        return pq.read_table(self.articles_file, columns=["id"])["id"].combine_chunks()

    def entities(self) -> dict[str, np.ndarray]:
        """Read each entity's vector, by its id."""
        with np.load(self.entities_file) as stored:
            return dict(zip(stored["ids"].tolist(), stored["vectors"], strict=True))


class Fitted:
    """Transform's folder: train cut in three by time, and what was counted in it."""

    def __init__(self, folder: Path) -> None:
        self.fit = Split(folder / "fit")
        self.validation = Split(folder / "validation")  # chooses epochs and other fitted values
        self.gate = Split(folder / "gate")  # the newest part, only for the decision to publish
        self.counts_file = folder.absolute() / "counts.parquet"

    def counts(self, kind: str) -> dict[str, int]:
        """How often each value of one kind (such as `word`) occurs, commonest first."""
        table = pd.read_parquet(self.counts_file, filters=[("kind", "==", kind)])
        return dict(zip(table["value"].tolist(), table["count"].tolist(), strict=True))

    @property
    def words(self) -> list[str]:
        return list(self.counts("word"))

    @property
    def categories(self) -> list[str]:
        return list(self.counts("category"))

    @property
    def subcategories(self) -> list[str]:
        return list(self.counts("subcategory"))

    @property
    def users(self) -> list[str]:
        """The users of `fit` only, since an embedding for any other would never be trained."""
        return list(self.counts("user"))

    def clicks(self, with_validation: bool) -> dict[str, int]:
        """Count each article's clicks in `fit`, or in all of train if `with_validation`."""
        return self.counts("train click" if with_validation else "fit click")


def merge_articles(splits: Iterable[Split]) -> pd.DataFrame:
    """Each article once, from the latest split that lists it, with its showings in all splits."""
    rows = pd.concat([split.articles() for split in _oldest_first(splits)], ignore_index=True)
    by_id = rows.groupby("id", sort=False)
    rows["first_shown"] = by_id["first_shown"].transform("min")
    rows["last_shown"] = by_id["last_shown"].transform("max")
    return rows.drop_duplicates("id", keep="last", ignore_index=True)


def merge_entities(splits: Iterable[Split]) -> dict[str, np.ndarray]:
    """Each entity's vector, from the latest split that has one."""
    return {id_: row for split in _oldest_first(splits) for id_, row in split.entities().items()}


def _oldest_first(splits: Iterable[Split]) -> list[Split]:
    return sorted(splits, key=lambda split: split.summary.last_time)

"""A root's one catalog: the articles of the latest logs, plus refreshes, minus withdrawals."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from components.catalog import is_current
from components.files import check_format, replacing
from models.settings import ARTICLE_COLUMNS

FORMAT = 1
COLUMNS = list(ARTICLE_COLUMNS)


@dataclass(frozen=True, eq=False)
class Catalog:
    """Every change returns a new catalog. Times are seconds since the epoch.

    `articles` has two columns beyond an article's own. `refreshed` marks one that a refresh gave,
    which new logs neither drop nor reword. `seen` is when it was last news: the time of the refresh
    that added it, or its last showing, counted back from when its logs were published. That puts
    logs of any date on one clock with refreshes.
    """

    articles: pd.DataFrame
    current_hours: float
    demo: bool
    logs_digest: str
    withdrawn: tuple[str, ...] = ()
    # Models that a refresh of another model left out, until the next change.
    left_out: tuple[str, ...] = ()

    @classmethod
    def from_logs(cls, logs: pd.DataFrame, current_hours: float, demo: bool, now: int) -> Self:
        """`logs` comes from `catalog_of`."""
        articles = logs[COLUMNS].assign(seen=now - logs["age"].astype("Int64"), refreshed=False)
        return cls(articles, current_hours, demo, _digest(logs[[*COLUMNS, "age"]]))

    def with_logs(self, fresh: Self) -> Self:
        """After a training on the logs that `fresh` was made from."""
        if self.demo and not fresh.demo:
            return fresh  # The demo's ids mean other articles.
        kept = replace(self, current_hours=fresh.current_hours, left_out=())
        if fresh.logs_digest == self.logs_digest:
            return kept
        articles = _overlay(fresh.articles, self.articles[self.articles["refreshed"]])
        return replace(kept, articles=articles, logs_digest=fresh.logs_digest)

    def with_news(self, news: pd.DataFrame, now: int) -> Self:
        """Only an article that the catalog lacked is news: an edit leaves its age as it is."""
        seen = pd.Series(now, news.index, "Int64").mask(news["id"].isin(self.articles["id"]))
        given = news[COLUMNS].assign(seen=seen, refreshed=True)
        return replace(self, articles=_overlay(self.articles, given), left_out=())

    def with_withdrawn(self, ids: Collection[str]) -> Self:
        return replace(self, withdrawn=tuple(sorted(ids)), left_out=())

    @cached_property
    def served(self) -> pd.DataFrame:
        """What every version should hold.

        The window of current articles ends at the newest of them, not at the wall clock, so a
        catalog that nobody refreshes never runs empty.
        """
        age = self.articles["seen"].max() - self.articles["seen"]
        articles = self.articles[COLUMNS].assign(current=is_current(age, self.current_hours))
        return articles[~articles["id"].isin(self.withdrawn)].reset_index(drop=True)

    @cached_property
    def digest(self) -> str:
        return _digest(self.served, *self.withdrawn)

    def write(self, path: Path) -> None:
        table = self.articles.copy()
        names = ("current_hours", "demo", "logs_digest", "withdrawn", "left_out")
        table.attrs = {"format": FORMAT} | {name: getattr(self, name) for name in names}
        with replacing(path) as temporary:
            table.to_parquet(temporary, index=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        articles = pd.read_parquet(path)
        state, articles.attrs = {str(name): value for name, value in articles.attrs.items()}, {}
        check_format(path, state.pop("format", None), FORMAT)
        state |= {name: tuple(state[name]) for name in ("withdrawn", "left_out")}
        return cls(articles, **state)


def _overlay(articles: pd.DataFrame, newer: pd.DataFrame) -> pd.DataFrame:
    """The rows of both by id, with the text of `newer` and the later `seen`."""
    both = pd.concat([articles, newer], ignore_index=True)
    both["seen"] = both.groupby("id")["seen"].transform("max")
    return both.drop_duplicates("id", keep="last").sort_values("id", ignore_index=True)


def _digest(table: pd.DataFrame, *more: str) -> str:
    text = table.to_csv(index=False) + " ".join(more)
    return hashlib.sha256(text.encode()).hexdigest()[:20]

"""A root's one catalog: the articles of the latest logs, plus refreshes, minus withdrawals."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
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

    Logs of any date share one clock with refreshes: their end counts as the moment when they were
    first served. `articles` has three columns beyond an article's own.

    | Column | Holds |
    |---|---|
    | `refreshed` | Whether a refresh gave it. New logs neither drop nor reword such an article. |
    | `seen` | Its last showing, or the refresh that added it, on that clock. |
    | `published` | The publisher's own time for it, if any, which then counts instead. |
    """

    articles: pd.DataFrame
    current_hours: float
    demo: bool
    logs_digest: str
    logs_ended: int
    logs_served: int
    updated: int  # by the last refresh or training
    withdrawn: tuple[str, ...] = ()
    # Models that a refresh of another model left out, until the next change.
    left_out: tuple[str, ...] = ()

    @classmethod
    def from_logs(cls, logs: pd.DataFrame, current_hours: float, demo: bool, now: int) -> Self:
        """`logs` comes from `catalog_of`."""
        ended = int(logs["last_news"].max())
        seen = logs["last_news"] - ended + now
        articles = logs[[*COLUMNS, "published"]].assign(seen=seen, refreshed=False)
        digest = _digest(logs.drop(columns="current"))
        return cls(articles, current_hours, demo, digest, ended, logs_served=now, updated=now)

    def with_logs(self, fresh: Self) -> Self:
        """After a training on the logs that `fresh` was made from."""
        if self.demo and not fresh.demo:
            return fresh  # The demo's ids mean other articles.
        if fresh.logs_digest == self.logs_digest:
            return replace(
                self, current_hours=fresh.current_hours, updated=fresh.updated, left_out=()
            )
        articles = _overlay(fresh.articles, self.articles[self.articles["refreshed"]])
        return replace(fresh, articles=articles, withdrawn=self.withdrawn)

    def with_news(self, news: pd.DataFrame, now: int) -> Self:
        """Only an article that the catalog lacked is news: an undated edit keeps its age."""
        seen = pd.Series(now, news.index, "Int64").mask(news["id"].isin(self.articles["id"]))
        given = news.reindex(columns=[*COLUMNS, "published"]).astype({"published": "Int64"})
        articles = _overlay(self.articles, given.assign(seen=seen, refreshed=True))
        return replace(self, articles=articles, updated=now, left_out=())

    def with_withdrawn(self, ids: Collection[str]) -> Self:
        return replace(self, withdrawn=tuple(sorted(ids)), left_out=())

    @property
    def embargoed(self) -> pd.Series:
        """Whether each article is dated in the future, and so is not news yet."""
        now = max(self.updated, self.logs_ended)
        return (self.articles["published"] > now).fillna(False).astype(bool)

    @cached_property
    def served(self) -> pd.DataFrame:
        """What every version should hold."""
        published = self.articles["published"]
        in_logs = (published <= self.logs_ended).fillna(False)
        # What came out after the logs is at least as new as anything in them.
        dated = published.clip(lower=self.logs_served).mask(
            in_logs, published - self.logs_ended + self.logs_served
        )
        last_news = dated.fillna(self.articles["seen"]).mask(self.embargoed)
        articles = self.articles[COLUMNS].assign(current=is_current(last_news, self.current_hours))
        return articles[~articles["id"].isin(self.withdrawn)].reset_index(drop=True)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.served, self.withdrawn)

    def write(self, path: Path) -> None:
        table = self.articles.copy()
        state = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        table.attrs = {"format": FORMAT} | state
        with replacing(path) as temporary:
            table.to_parquet(temporary, index=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        articles = pd.read_parquet(path)
        state, articles.attrs = {str(name): value for name, value in articles.attrs.items()}, {}
        check_format(path, state.pop("format", None), FORMAT)
        state |= {name: tuple(state[name]) for name in ("withdrawn", "left_out")}
        return cls(articles, **state)


def digest_of(articles: pd.DataFrame, withdrawn: Collection[str] = ()) -> str:
    """Names the catalog of a SavedModel that was stocked with these."""
    return _digest(articles[[*COLUMNS, "current"]], *withdrawn)


def _overlay(articles: pd.DataFrame, newer: pd.DataFrame) -> pd.DataFrame:
    """The rows of both by id, with the text and any date of `newer`, and the later `seen`."""
    both = pd.concat([articles, newer], ignore_index=True)
    by_id = both.groupby("id")
    both = both.assign(
        seen=by_id["seen"].transform("max"), published=by_id["published"].transform("last")
    )
    return both.drop_duplicates("id", keep="last").sort_values("id", ignore_index=True)


def _digest(table: pd.DataFrame, *more: str) -> str:
    rows = pd.util.hash_pandas_object(table, index=False, categorize=False).to_numpy()
    return hashlib.sha256(rows.tobytes() + " ".join(more).encode()).hexdigest()[:20]

"""A root's one catalog: the articles of the latest logs, plus refreshes, minus withdrawals."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from components.data.catalog import is_current
from models.settings import ARTICLE_COLUMNS
from serving.files import check_format, replacing
from serving.settings import ServingSettings

FORMAT = 1
HOUR = 3600
COLUMNS = list(ARTICLE_COLUMNS)
BLANK = {name: "[]" if name.endswith("_entities") else "" for name in COLUMNS}


@dataclass(frozen=True, eq=False)
class Catalog:
    """Every change returns a new catalog. Times are seconds since the epoch.

    Logs of any date share one clock with refreshes: their end counts as the moment when they were
    first served. `articles` has four columns beyond an article's own.

    | Column | Holds |
    |---|---|
    | `refreshed` | Whether a refresh gave it. New logs do not reword such an article. |
    | `listed` | When new logs or a refresh last had it. |
    | `seen` | Its last showing, or the refresh that added it, on that clock. |
    | `published` | The publisher's own time for it, if any, which then counts instead. |
    """

    articles: pd.DataFrame
    settings: ServingSettings
    demo: bool
    logs_digest: str
    logs_ended: int
    logs_served: int
    updated: int  # by the last refresh or training
    withdrawn: tuple[str, ...] = ()
    # Models that a refresh of another model left out, until the next change.
    left_out: tuple[str, ...] = ()

    @classmethod
    def from_logs(cls, logs: pd.DataFrame, settings: ServingSettings, demo: bool, now: int) -> Self:
        """`logs` comes from `catalog_of`."""
        ended = int(logs["last_news"].max())
        seen = logs["last_news"] - ended + now
        articles = logs[[*COLUMNS, "published"]].assign(seen=seen, listed=now, refreshed=False)
        digest = _digest(logs.drop(columns="current"))
        return cls(articles, settings, demo, digest, ended, logs_served=now, updated=now)

    def with_logs(self, fresh: Self) -> Self:
        """After a training on the logs that `fresh` was made from."""
        if self.demo and not fresh.demo:
            return fresh  # The demo's ids mean other articles.
        if fresh.logs_digest == self.logs_digest:
            return replace(self, settings=fresh.settings)._at(fresh.updated)
        refreshed = self.articles["refreshed"]
        # What only earlier logs had stays as history, and is no longer news.
        history = self.articles[~refreshed].drop(columns=["seen", "published"])
        articles = _overlay(history, fresh.articles, self.articles[refreshed])
        return replace(fresh, articles=articles, withdrawn=self.withdrawn)._at(fresh.updated)

    def with_news(self, news: pd.DataFrame, now: int) -> Self:
        """A column that `news` lacks is left as it is, and an undated edit keeps its age."""
        seen = pd.Series(now, news.index, "Int64").mask(news["id"].isin(self.articles["id"]))
        given = news.filter([*COLUMNS, "published"]).assign(seen=seen, listed=now, refreshed=True)
        return replace(self, articles=_overlay(self.articles, given))._at(now)

    def _at(self, now: int) -> Self:
        """Without the articles that the latest logs lack, and nothing has listed for too long."""
        oldest = min(now - self.settings.keep_days * 24 * HOUR, self.logs_served)
        articles = self.articles[self.articles["listed"] >= oldest].reset_index(drop=True)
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
        kept = ~self.articles["id"].isin(self.withdrawn)
        current = self._is_current(last_news[kept])
        return self.articles.loc[kept, COLUMNS].assign(current=current).reset_index(drop=True)

    def _is_current(self, last_news: pd.Series) -> pd.Series:
        """After a pause, the window widens to fill a shortlist, but never past the logs' own."""
        hours = self.settings.current_hours
        newest = last_news.rank(method="min", ascending=False) <= self.settings.shortlist
        since_logs = last_news >= self.logs_served - hours * HOUR
        return ((is_current(last_news, hours) | newest) & since_logs).fillna(False).astype(bool)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.served, self.withdrawn)

    def write(self, path: Path) -> None:
        table = self.articles.copy()
        state = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        table.attrs = {"format": FORMAT} | state | {"settings": self.settings.model_dump()}
        with replacing(path) as temporary:
            table.to_parquet(temporary, index=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        articles = pd.read_parquet(path)
        state, articles.attrs = {str(name): value for name, value in articles.attrs.items()}, {}
        check_format(path, state.pop("format", None), FORMAT)
        state |= {name: tuple(state[name]) for name in ("withdrawn", "left_out")}
        state["settings"] = ServingSettings(**state["settings"])
        return cls(articles, **state)


def digest_of(articles: pd.DataFrame, withdrawn: Collection[str] = ()) -> str:
    """Names the catalog of a SavedModel that was stocked with these."""
    return _digest(articles[[*COLUMNS, "current"]], *withdrawn)


def _overlay(*oldest_first: pd.DataFrame) -> pd.DataFrame:
    """One row for each id, with the last value given for each column, and the latest times."""
    rows = pd.concat(oldest_first, ignore_index=True)
    ways = dict.fromkeys(rows.columns.drop("id"), "last") | {"seen": "max", "listed": "max"}
    return rows.groupby("id", as_index=False).agg(ways).fillna(BLANK)


def _digest(table: pd.DataFrame, *more: str) -> str:
    rows = pd.util.hash_pandas_object(table, index=False, categorize=False).to_numpy()
    return hashlib.sha256(rows.tobytes() + " ".join(more).encode()).hexdigest()[:20]

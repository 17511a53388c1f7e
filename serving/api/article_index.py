"""A replica's copy of the catalog, with a number for each article."""

import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from models.features.live.event_log import Articles
from models.features.live.timeline import END_OF_TIME, NEVER
from serving.api.training_events import TimeShift
from serving.lists.stories import story_numbers
from serving.registry.articles import among
from serving.registry.catalog import Catalog

# A changed title is compared with those of so many of the newest articles.
_COMPARED_TITLES = 2000


class ArticleText(NamedTuple):
    id: str
    title: str = ""
    category: str = ""
    subcategory: str = ""
    abstract: str = ""
    url: str = ""
    tags: str = "[]"


def article_rows(catalog: Catalog, shift: TimeShift) -> pd.DataFrame:
    """The catalog's articles, with the times and the flag that the API needs.

    `published` is missing for an undated article of the logs, and `listed` is false for one that
    is withdrawn or a draft. An embargo is left to the clock.
    """
    articles = catalog.articles
    sent = articles["last_seen"].where(articles["logs_end"].isna())
    return articles.assign(
        published=shift(articles["published"].fillna(sent)),
        last_seen=shift(articles["last_seen"]),
        listed=among(articles.index, catalog.public(END_OF_TIME).index),
    )


class ArticleIndex:
    """Arrays and texts by article number. Number 0 is padding, and numbers never change."""

    def __init__(self) -> None:
        self.texts = [ArticleText("")]
        self._numbers = {"": 0}
        self._labels = {"": 0}  # of categories and subcategories
        self._tagged: dict[str, np.ndarray] = {}
        self._with_tag: dict[str, set[int]] = {}
        self.listed = np.zeros(1, bool)
        self.category, self.subcategory, self.story = (np.zeros(1, np.int64) for _ in range(3))
        self.published, self.last_seen = (np.full(1, NEVER, np.int64) for _ in range(2))
        self.revision = np.zeros(1, np.int64)  # at which its text last changed

    @property
    def for_signals(self) -> Articles:
        """The articles' categories and publication times, as the event log takes them."""
        return Articles(self.category, self.subcategory, self.published)

    def find(self, ids: Iterable[str]) -> np.ndarray:
        """The number of each id; 0 for an unknown one."""
        return np.array([self._numbers.get(id_, 0) for id_ in ids], np.int64)

    def add(self, ids: Iterable[str]) -> np.ndarray:
        """The number of each id. A new one gets a number, and is not `listed` yet."""
        ids = list(ids)
        for id_ in ids:
            if self._numbers.setdefault(id_, len(self.texts)) == len(self.texts):
                self.texts.append(ArticleText(id_))
        if added := len(self.texts) - len(self.listed):
            self.story = np.append(self.story, np.arange(len(self.story), len(self.texts)))
            for name in ("listed", "category", "subcategory", "revision"):
                setattr(self, name, np.pad(getattr(self, name), (0, added)))
            for name in ("published", "last_seen"):
                setattr(self, name, np.pad(getattr(self, name), (0, added), constant_values=NEVER))
            self._tagged.clear()
        return self.find(ids)

    def ids(self, numbers: Iterable[int]) -> list[str]:
        return [self.texts[number].id for number in numbers]

    def is_public(self, now: float) -> np.ndarray:
        """Whether each article may be in a reply now."""
        return self.listed & (self.published <= now)

    def in_categories(self, names: Iterable[str]) -> np.ndarray:
        """Whether each article is in any of these categories, whatever their letter case."""
        wanted = [self._labels.get(name.casefold(), -1) for name in names]
        return np.isin(self.category, wanted)

    def tagged(self, tags: Iterable[str]) -> np.ndarray:
        """Whether each article has any of `tags`."""
        found = np.zeros(len(self.texts), bool)
        for tag in self._with_tag.keys() & map(str.casefold, tags):
            if tag not in self._tagged:
                self._tagged[tag] = np.fromiter(self._with_tag[tag], np.int64)
            found[self._tagged[tag]] = True
        return found

    def same_stories(self, titles: pd.Series) -> pd.Series:
        """For each id in `titles`, the id of another report of its story, or else its own.

        It is slow and changes nothing, so it can run in another thread.
        """
        newest = np.argsort(-np.maximum(self.published, self.last_seen))[:_COMPARED_TITLES]
        others = pd.Series({self.texts[n].id: self.texts[n].title for n in newest}, dtype=object)
        both = pd.concat([others.drop(titles.index, errors="ignore"), titles])
        first = both.index.to_series().groupby(story_numbers(both)).transform("first")
        return first[titles.index]

    def update(
        self,
        rows: pd.DataFrame,
        stories: pd.Series,
        changed: Iterable[str],
        revisions: dict[str, int],
    ) -> None:
        """Apply changes of the catalog: `article_rows`, their `same_stories` and `revisions`.

        An id that has `changed`, and is not among `rows`, has left the catalog.
        """
        numbers = self.add(changed)
        self.listed[numbers] = False
        self.revision[self.find(revisions)] = list(revisions.values())
        numbers = self.add(rows.index.tolist())
        columns = (rows.reset_index()[name].tolist() for name in ArticleText._fields)
        old_titles = [self.texts[number].title for number in numbers.tolist()]
        for number, *values in zip(numbers.tolist(), *columns, strict=True):
            self._set_text(number, ArticleText(*values))
        for name in ("category", "subcategory"):
            labels = [text.casefold() for text in rows[name].tolist()]
            codes = [self._labels.setdefault(label, len(self._labels)) for label in labels]
            getattr(self, name)[numbers] = codes
        for name in ("published", "last_seen"):
            times = rows[name].clip(NEVER + 1, END_OF_TIME).fillna(NEVER)
            getattr(self, name)[numbers] = times.to_numpy(np.int64)
        self.listed[numbers] = rows["listed"]
        # A new title leaves its old story, under a number that no other article has.
        retitled = rows["title"].to_numpy(object) != np.array(old_titles, object)
        self.story[numbers[retitled]] = self.story.min() - 1 - np.arange(retitled.sum())
        self.story[numbers[retitled]] = self.story[self.find(stories[retitled].tolist())]
        self._tagged.clear()

    def _set_text(self, number: int, text: ArticleText) -> None:
        """Replace an article's text, and update the index of tags."""
        old, self.texts[number] = self.texts[number], text
        if old.tags != text.tags:
            for tag in json.loads(old.tags):
                self._with_tag[tag.casefold()].discard(number)
            for tag in json.loads(text.tags):
                self._with_tag.setdefault(tag.casefold(), set()).add(number)

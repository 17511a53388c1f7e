"""The articles that logs contribute to a served model, and which of them are current."""

import pandas as pd

from components.data.splits import Split, merge_articles
from models.settings import ARTICLE_COLUMNS


def catalog_of(splits: list[Split], current_hours: float) -> pd.DataFrame:
    """Every article of `splits`, by id, with three more columns. Times are epoch seconds.

    `published` is missing unless the logs give it. `last_news` is that, or else the article's last
    showing, and is missing for an undated article that occurs only in histories. `current` says
    whether `recommend` may return it.
    """
    articles = merge_articles(splits).sort_values("id", ignore_index=True)
    published, shown = (articles[name].astype("Int64") for name in ("published", "last_shown"))
    last_news = published.clip(upper=shown.max()).fillna(shown)
    return articles[list(ARTICLE_COLUMNS)].assign(
        published=published, last_news=last_news, current=is_current(last_news, current_hours)
    )


def is_current(last_news: pd.Series, current_hours: float) -> pd.Series:
    """The window ends at the newest article, not at the wall clock, so it never runs empty."""
    return (last_news.max() - last_news <= current_hours * 3600).fillna(False).astype(bool)

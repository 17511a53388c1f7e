"""The articles of the logs, as the Exporter and the registry take them."""

import pandas as pd

from components.data.splits import WAITING_TEXT, Split, merge_articles
from models.settings import ARTICLE_COLUMNS
from serving.registry.articles import among, is_recent, news_time


def logged_articles(splits: list[Split]) -> pd.DataFrame:
    """All that `splits` say about each article, indexed by id, for `Catalog.with_logs`.

    An article of the publisher's table that the splits do not list is not `logged`, and has
    text only if it is embargoed or deleted.
    """
    listed = merge_articles(splits).set_index("id")
    oldest_first = sorted(splits, key=lambda split: split.summary.last_time)
    metadata = pd.concat(split.article_metadata() for split in oldest_first)
    metadata = metadata.drop_duplicates("id", keep="last").set_index("id")
    text = listed[list(ARTICLE_COLUMNS[1:])]
    for name in ("title_entities", "abstract_entities"):
        text[name] = text[name].mask(text[name] == "[]")  # An import never has any.
    text = text.combine_first(metadata.filter(WAITING_TEXT))
    articles = metadata.drop(columns=WAITING_TEXT, errors="ignore").join(text)
    return articles.assign(
        last_seen=listed["last_shown"].astype("Int64"), logged=among(articles.index, listed.index)
    )


def catalog_of(splits: list[Split], current_hours: float) -> pd.DataFrame:
    """Every article of `splits`, for scoring them: `Catalog.served`'s columns, sorted by id.

    It includes drafts, so the Pusher replaces it with the root's catalog wherever the two differ.
    """
    articles = merge_articles(splits).sort_values("id", ignore_index=True)
    published, shown = (articles[name].astype("Int64") for name in ("published", "last_shown"))
    times = news_time(articles.assign(published=published, last_seen=shown)).clip(upper=shown.max())
    return articles[list(ARTICLE_COLUMNS)].assign(
        published=published, news_time=times, current=is_recent(times, current_hours)
    )

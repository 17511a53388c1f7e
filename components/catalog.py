"""The articles that logs contribute to a served model, and which of them are current."""

import pandas as pd

from components.splits import Split, merge_articles
from models.settings import ARTICLE_COLUMNS


def catalog_of(splits: list[Split], current_hours: float) -> pd.DataFrame:
    """Every article of `splits`, by id, with two more columns.

    `age` is the seconds from its last showing to the end of the logs, and is missing for an article
    that occurs only in histories. `current` says whether `recommend` may return it.
    """
    articles = merge_articles(splits).sort_values("id", ignore_index=True)
    age = articles["last_shown"].max() - articles["last_shown"]
    return articles[list(ARTICLE_COLUMNS)].assign(age=age, current=is_current(age, current_hours))


def is_current(age: pd.Series, current_hours: float) -> pd.Series:
    return (age <= current_hours * 3600).fillna(False).astype(bool)

"""The file of articles that a refresh is given."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from components.data.mind import read_news
from components.data.own_logs.articles import newest_versions, show_counts
from components.data.own_logs.settings import ARTICLE_TABLE, TableFormat
from components.data.own_logs.tables import csv_header, is_null, is_parquet, read_table, readable
from serving.terminal import console, printable


def read_any_articles(paths: Sequence[Path] | Path, form: TableFormat) -> pd.DataFrame:
    """The newest version of each article in a publisher's table or in MIND's `news.tsv`.

    The result has only the columns that the file has. Deleted and untitled articles are included.
    """
    (path,) = [paths] if isinstance(paths, Path) else paths
    with readable(path):
        is_mind = _is_mind(path, form)
    if is_mind:
        news = read_news(path)
        return news.assign(title=news["title"].mask(is_null(news["title"])))
    table, counts = read_table(path, ARTICLE_TABLE, form), Counter[str]()
    console.print(printable(table.describe()))
    articles = newest_versions(table, form, counts)
    show_counts(counts)
    return articles[[name for name in ARTICLE_TABLE if name in table.cells]].reset_index(drop=True)


def _is_mind(path: Path, form: TableFormat) -> bool:
    if not path.is_file():
        return not any(path.rglob("*.parquet"))
    if form.columns or is_parquet(path) or ".csv" in map(str.lower, path.suffixes):
        return False
    if path.suffix.lower() == ".zip":
        return True
    header = csv_header(path, ARTICLE_TABLE, form)
    return not header or "entit" in header[-1].lower()

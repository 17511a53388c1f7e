"""The file of articles that a refresh is given."""

from collections import Counter
from pathlib import Path

import pandas as pd

from components.data.mind import read_news
from components.data.own_logs.articles import newest_versions, show_counts
from components.data.own_logs.settings import ARTICLE_TABLE, TableFormat
from components.data.own_logs.tables import csv_header, is_parquet, read_table, readable
from models.errors import InputError
from models.settings import ARTICLE_COLUMNS
from serving.terminal import console, printable


def read_any_articles(path: Path, form: TableFormat) -> pd.DataFrame:
    """From a publisher's table or from MIND's `news.tsv`.

    The result has only the columns that the file has. Rows that are `deleted` are among its rows.
    """
    with readable(path):
        is_mind = _is_mind(path, form)
    if is_mind:
        return read_news(path).assign(published=pd.Series(dtype="Int64"))
    table, counts = read_table(path, ARTICLE_TABLE, form), Counter[str]()
    console.print(printable(table.describe()))
    articles = newest_versions(table, form, counts)
    untitled = (articles["title"] == "") & ~articles["deleted"]
    if untitled.all():
        raise InputError(f"{table.path}: no article has a title. Check --title-column.")
    counts["articles that have no title (left out)"] = int(untitled.sum())
    show_counts(counts)
    given = [name for name in (*ARTICLE_COLUMNS, "deleted") if name in table.cells]
    return articles.loc[~untitled, [*given, "published"]].reset_index(drop=True)


def _is_mind(path: Path, form: TableFormat) -> bool:
    if not path.is_file():
        return not any(path.rglob("*.parquet"))
    if form.columns or is_parquet(path) or ".csv" in map(str.lower, path.suffixes):
        return False
    if path.suffix.lower() == ".zip":
        return True
    header = csv_header(path, ARTICLE_TABLE, form)
    return not header or "entit" in header[-1].lower()

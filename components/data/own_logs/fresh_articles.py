"""The articles that a refresh is given."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from components.data.mind import read_news
from components.data.mind.source import METADATA, NEWS
from components.data.own_logs.articles import newest_versions, open_articles
from components.data.own_logs.counts import Counts
from components.data.own_logs.ids import whole_numbers
from components.data.own_logs.settings import ARTICLE_TABLE, TableFormat
from components.data.own_logs.tables.columns import match_columns
from components.data.own_logs.tables.csv_files import find_header
from components.data.own_logs.tables.files import expand, first_bytes, open_text, readable
from components.data.own_logs.tables.table import Table
from components.data.own_logs.text import is_null
from models.errors import InputError


def read_any_articles(paths: Sequence[Path], form: TableFormat) -> pd.DataFrame:
    """The newest version of each article in a publisher's table or in MIND's `news.tsv` files.

    The result has `id`, `title`, and only those other columns of `newest_versions` that the files
    have. Deleted and untitled articles are included.
    """
    files = [file for path in paths for file in _split_news(path) or expand([path])]
    in_minds_format = [file for file in files if _is_mind(file, form)]
    if in_minds_format == files:
        return _read_mind(files)
    if in_minds_format:
        raise InputError(
            f"{in_minds_format[0]} has no header, or is in MIND's format, and other files are "
            "tables. Give it a header, or refresh from it separately."
        )
    with open_articles(files, form) as table:
        # A table of deletions needs no titles, but one may be under a name that is not known.
        has_unused = any(file.unused for file in table.files) and "title" not in form.columns
        if "deleted" not in table or has_unused:
            table.require("title")
        articles = newest_versions(table, counts := Counts())
    counts.show()
    _check_dated(table, articles)
    given = {key for key in table.layout if key in table} | {"title"}
    if "tags" not in given and any(key.startswith("flag_") for key in given):
        given.add("flags")
    return articles[[name for name in articles if name in given]]


def _check_dated(table: Table, articles: pd.DataFrame) -> None:
    """Raise if only some files have publication times: other articles would look like drafts."""
    undated = articles["published"].isna() & ~articles["draft"] & ~articles["deleted"]
    if "published" in table and undated.any():
        lacking = next(file.path for file in table.files if "published" not in file.names)
        raise InputError(
            f"{lacking} has no column for the publication time, which other files have. "
            "Refresh from it separately."
        )


def _read_mind(files: list[Path]) -> pd.DataFrame:
    """Read `news.tsv` files into one frame. The last row for an id wins."""
    news = pd.concat([read_news(file, with_url=True) for file in files], ignore_index=True)
    for name in ("title", "category", "subcategory", "abstract", "url"):
        news[name] = news[name].mask(is_null(news[name]), None if name == "title" else "")
    imported = [path for file in files if (path := file.with_name(METADATA)).exists()]
    if imported and len(imported) == len(files):
        # An import's news.tsv also lists the drafts and embargoed articles that editors previewed.
        times = pd.concat(map(pd.read_parquet, imported)).drop_duplicates("id", keep="last")
        if times["published"].notna().any():
            news = news.merge(times[["id", "published"]], how="left", on="id")
    news["id"] = whole_numbers(news["id"])
    return news.drop_duplicates("id", keep="last", ignore_index=True)


def _split_news(path: Path) -> list[Path]:
    """The `news.tsv` of a split's folder, whose other files are not articles."""
    return sorted(path.glob(NEWS)) or sorted(path.glob(f"*/{NEWS}"))


def _is_mind(path: Path, form: TableFormat) -> bool:
    """Whether a file is a zip, or has tabs and either no header or MIND's own."""

    def known(names: list[str]) -> int:
        """How many of the header's `names` are recognised columns."""
        return len({at for at, *_ in match_columns(names, ARTICLE_TABLE, form).values()})

    with readable(path):
        if form.columns or first_bytes(path) == b"PAR1" or ".csv" in map(str.lower, path.suffixes):
            return False
        if path.suffix.lower() == ".zip":
            return True
        header = find_header(path, form, known).header
        with open_text(path, form) as text:
            start = text.read(2**16).lstrip()
    has_header = known(header) > 1 and "entit" not in header[-1].lower()
    return "\t" in start and not start.startswith(("{", "[")) and not has_header

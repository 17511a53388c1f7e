"""A publisher's table of articles, for an import and for a refresh."""

from collections import Counter
from pathlib import Path

import pandas as pd

from components.mind import read_news
from components.own_logs.settings import ARTICLE_TABLE, TableFormat
from components.own_logs.tables import Table, csv_header, is_null, is_parquet, read_table, readable
from components.own_logs.times import SECOND, read_times
from components.progress import console
from models.errors import InputError
from models.settings import ARTICLE_COLUMNS
from serving.ids import PICTURES, pack_id
from serving.terminal import printable

# Far more than a model reads, and few enough for a line of `news.tsv`.
_MAX_TEXT_CHARACTERS = 10_000
_MAX_ID_CHARACTERS = 1_000
_BREAKS = r" *[\x00-\x1f\x7f-\x9f" "\u2028\u2029]+ *"
_NOT_DELETED = ("0", "0.0", "false", "f", "no", "n", "0000-00-00 00:00:00")


def read_articles(table: Table, form: TableFormat, counts: Counter[str]) -> pd.DataFrame:
    """`ARTICLE_COLUMNS` and `published` (epoch seconds) of each article's newest version."""
    articles = _newest_versions(table, form, counts)
    gone = articles["deleted"] | (articles["title"] == "")
    counts["articles that are marked as deleted or have no title (left out)"] = int(gone.sum())
    if gone.all():
        raise InputError(
            f"{table.path}: every article is deleted or has no title. "
            "Check --title-column and --deleted-column."
        )
    articles = articles[~gone].assign(title_entities="[]", abstract_entities="[]")
    return articles[[*ARTICLE_COLUMNS, "published"]].reset_index(drop=True)


def _newest_versions(table: Table, form: TableFormat, counts: Counter[str]) -> pd.DataFrame:
    cells = table.cells.reindex(columns=list(ARTICLE_TABLE), fill_value="")
    table.refuse(cells["id"] == "", "id", "is empty. Give the article its id, or remove the row.")
    table.refuse(
        cells["id"].str.contains(f'^".*"$|[{PICTURES}]')
        | (cells["id"].str.len() > _MAX_ID_CHARACTERS),
        "id",
        f"cannot be an id, which has at most {_MAX_ID_CHARACTERS:,} characters, no quotation marks "
        f"around it and none of {PICTURES}. Check --id-column.",
    )
    versions = pd.DataFrame({"id": cells["id"].map(pack_id), "title": _one_line(cells["title"])})
    for key in ("category", "subcategory", "abstract"):
        versions[key] = _one_line(cells[key].mask(cells[key].isin(["NULL", r"\N"]), ""))
    for key in ("published", "updated"):
        given = read_times(table, key, form) if key in table.cells else pd.NA
        versions[key] = pd.Series(given, cells.index, "Int64")
    versions["deleted"] = ~is_null(cells["deleted"]) & ~cells["deleted"].str.lower().isin(
        _NOT_DELETED
    )

    versions = versions.sort_values(["updated", "published"], kind="stable", na_position="first")
    by_id = versions.groupby("id", sort=False)
    counts["edited headlines (the newest is used)"] = int((by_id["title"].nunique() > 1).sum())
    # A correction does not make an article news again.
    versions["published"] = by_id["published"].transform("min") // SECOND
    return versions.drop_duplicates("id", keep="last").sort_values("id")


def read_any_articles(path: Path, form: TableFormat) -> pd.DataFrame:
    """For a refresh, from a publisher's table or from MIND's `news.tsv`.

    The result has only the columns that the file has. Rows that are `deleted` are among its rows.
    """
    with readable(path):
        is_mind = _is_mind(path, form)
    if is_mind:
        return read_news(path).assign(published=pd.Series(dtype="Int64"))
    table, counts = read_table(path, ARTICLE_TABLE, form), Counter[str]()
    console.print(printable(table.describe()))
    articles = _newest_versions(table, form, counts)
    untitled = (articles["title"] == "") & ~articles["deleted"]
    if untitled.all():
        raise InputError(f"{table.path}: no article has a title. Check --title-column.")
    counts["articles that have no title (left out)"] = int(untitled.sum())
    show_counts(counts)
    given = [name for name in (*ARTICLE_COLUMNS, "deleted") if name in table.cells]
    return articles.loc[~untitled, [*given, "published"]].reset_index(drop=True)


def show_counts(counts: Counter[str]) -> None:
    for what, count in (+counts).items():
        console.print(f"{count:>12,} {what}")


def _is_mind(path: Path, form: TableFormat) -> bool:
    if not path.is_file():
        return not any(path.rglob("*.parquet"))
    if form.columns or is_parquet(path) or ".csv" in map(str.lower, path.suffixes):
        return False
    if path.suffix.lower() == ".zip":
        return True
    header = csv_header(path, ARTICLE_TABLE, form)
    return not header or "entit" in header[-1].lower()


def _one_line(texts: pd.Series) -> pd.Series:
    texts = texts.str[:_MAX_TEXT_CHARACTERS].str.normalize("NFC")
    return texts.str.replace(_BREAKS, " ", regex=True).str.strip()

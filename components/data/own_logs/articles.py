"""A publisher's table of articles, for an import and for a refresh."""

import time
from collections import Counter
from dataclasses import replace

import pandas as pd

from components.data.own_logs.settings import ARTICLE_TABLE, TableFormat
from components.data.own_logs.tables import Table, is_null
from components.data.own_logs.times import SECOND, read_times
from models.errors import InputError
from serving.ids import PICTURES, pack_id
from serving.terminal import console

# Far more than a model reads, and few enough for a line of `news.tsv`.
_MAX_TEXT_CHARACTERS = 10_000
_MAX_ID_CHARACTERS = 1_000
_BREAKS = r" *[\x00-\x1f\x7f-\x9f" "\u2028\u2029]+ *"
_YES, _NO = ("1", "1.0", "true", "t", "yes", "y"), ("0", "0.0", "false", "f", "no", "n")


def read_articles(table: Table, form: TableFormat, counts: Counter[str]) -> pd.DataFrame:
    """Each article's newest version, with whether it is a `draft`."""
    articles = newest_versions(table, form, counts).reset_index(drop=True)
    gone = articles["deleted"] | articles["title"].isna()
    counts["articles that are marked as deleted or have no title (left out)"] = int(gone.sum())
    if gone.all():
        raise InputError(
            f"{table.path}: every article is deleted or has no title. "
            "Check --title-column and --deleted-column."
        )
    undated = articles["published"].isna()
    return articles.assign(
        title_entities="[]", abstract_entities="[]", draft=undated & ~undated.all()
    )


def newest_versions(table: Table, form: TableFormat, counts: Counter[str]) -> pd.DataFrame:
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
    versions["title"] = versions["title"].mask(is_null(versions["title"]))
    for key in ("category", "subcategory", "abstract", "url", "tags"):
        versions[key] = _one_line(cells[key].mask(is_null(cells[key]), ""))
    versions["tags"] = versions["tags"].map(lambda text: text.replace(",", " ").split())
    for key in ("published", "updated"):
        given = read_times(table, key, form) if key in table.cells else pd.NA
        versions[key] = pd.Series(given, cells.index, "Int64")
    versions["deleted"] = _deleted(table, form) if "deleted" in table.cells else False

    versions = versions.sort_values(["updated", "published"], kind="stable", na_position="first")
    by_id = versions.groupby("id", sort=False)
    counts["edited headlines (the newest is used)"] = int((by_id["title"].nunique() > 1).sum())
    # A correction does not make an article news again.
    is_public = (versions["published"] <= time.time() * SECOND).fillna(False)
    earliest = by_id["published"].transform("min")
    versions["published"] = earliest.where(is_public, versions["published"]) // SECOND
    return versions.drop_duplicates("id", keep="last").sort_values("id")


def _deleted(table: Table, form: TableFormat) -> pd.Series:
    """A flag, or a time that has passed. Anything else is refused: a refresh acts on this."""
    flags = table.cells["deleted"].str.lower()
    others = replace(table, cells=table.cells[~flags.isin(_YES + _NO) & ~is_null(flags)])
    others.refuse(
        ~others.cells["deleted"].str.contains(r"\d.*\d.*\d"),
        "deleted",
        "is neither true, false nor a time. Correct it, or ignore the column: --deleted-column ''.",
    )
    passed = read_times(others, "deleted", form) <= time.time() * SECOND
    return flags.isin(_YES) | passed.reindex(flags.index).fillna(False).astype(bool)


def show_counts(counts: Counter[str]) -> None:
    for what, count in (+counts).items():
        console.print(f"{count:>12,} {what}")


def _one_line(texts: pd.Series) -> pd.Series:
    texts = texts.str[:_MAX_TEXT_CHARACTERS].str.normalize("NFC")
    return texts.str.replace(_BREAKS, " ", regex=True).str.strip()

"""A publisher's table of articles, for an import and for a refresh."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from components.data.own_logs.counts import Counts
from components.data.own_logs.ids import article_ids, read_ids
from components.data.own_logs.lists import items_sql
from components.data.own_logs.settings import ARTICLE_TABLE, Column, TableFormat
from components.data.own_logs.tables.columns import listed
from components.data.own_logs.tables.table import Table, open_table
from components.data.own_logs.text import NO, YES, is_null, plain_text
from components.data.own_logs.times import DAY, NEVER, SECOND, read_times
from models.errors import InputError
from serving.ids import PICTURES, pack_id

_MAX_ID_CHARACTERS = 1_000
_TEXTS = ("title", "category", "subcategory", "abstract", "url")
_USUAL_FLAGS = ("paywalled", "premium", "sponsored")


@contextmanager
def open_articles(paths: Sequence[Path], form: TableFormat) -> Iterator[Table]:
    """Open the articles table, with a key `flag_N` for each column that becomes a tag."""
    tags = dict.fromkeys([*form.flag_columns, *_USUAL_FLAGS])
    flags = {f"flag_{n}": Column("a tag", False, (tag, f"is_{tag}")) for n, tag in enumerate(tags)}
    with open_table(paths, ARTICLE_TABLE | flags, form) as table:
        for key in list(flags)[: len(set(form.flag_columns))]:
            table.require(key)
        table.describe()
        yield table


def read_articles(paths: Sequence[Path], form: TableFormat, counts: Counts) -> pd.DataFrame:
    """Read each article's newest version. `usable` marks those titled and not deleted."""
    with open_articles(paths, form) as table:
        table.require("title")
        articles = newest_versions(table, counts)
    articles = articles.fillna(dict.fromkeys(_TEXTS[1:], ""))
    usable = articles["title"].notna() & ~articles["deleted"]
    counts.add(
        "articles that are marked as deleted or have no title (left out)",
        (~usable).sum(),
        listed(articles["id"][~usable][:3].tolist()),
    )
    if not usable.any():
        raise InputError(
            f"{table}: every article is deleted or has no title. "
            "Check --title-column and --deleted-column."
        )
    return articles.assign(
        usable=usable, draft=articles["draft"] & articles["published"].notna().any()
    )


def newest_versions(table: Table, counts: Counts) -> pd.DataFrame:
    """A row for each article: `id`, its texts, `tags`, `deleted`, `draft` and two times.

    `published` is in epoch seconds, and `updated` in microseconds. A text is missing if no file
    gives it. `draft` marks an empty publication time, and `flags` says which tags of flag columns
    are set.
    """
    now = time.time() * SECOND
    versions = _oldest_first(_versions(table, now))
    titles = versions[versions["title"] != ""].groupby("id")["title"]
    counts.add("edited headlines (the newest is used)", (titles.nunique() > 1).sum())

    # `last` skips nulls, so a column that the newest file lacks comes from an older one.
    newest = versions.groupby("id").last()
    articles = newest[list(_TEXTS)].copy()
    articles["title"] = articles["title"].mask(articles["title"] == "")
    articles["flags"] = _flags(table, newest)
    articles["tags"] = _tag_lists(newest["tags"], articles["flags"])
    # An empty cell means "never edited", which is older than any edit.
    articles["updated"] = newest["updated"].mask(
        newest["updated"].isna() & newest["unedited"].fillna(False), 0
    )
    for key in ("deleted", "draft"):
        articles[key] = newest[key].fillna(False).astype(bool)
    # A correction does not make an article news again, but a postponement counts.
    earliest = versions.groupby("id")["published"].min()
    published = earliest.mask((newest["published"] > now).fillna(False), newest["published"])
    articles["published"] = published.mask(articles["draft"]) // SECOND
    return articles.reset_index()


def _oldest_first(versions: pd.DataFrame) -> pd.DataFrame:
    """Sort by `updated`, then `published`, then the table's order.

    A row that only deletes or unpublishes often has no times. It is newer than those above it.
    """
    ids = versions["id"]
    above = versions[["updated", "published"]].groupby(ids).cummax().groupby(ids).ffill()
    above["updated"] = above["updated"].where(versions["follows_those_above"])
    times = versions[["updated", "published"]].fillna(above)
    return versions.loc[times.sort_values(list(times), kind="stable", na_position="first").index]


def _flags(table: Table, articles: pd.DataFrame) -> list[dict[str, bool]]:
    """For each article, the value of each flag column that it has, by the name of its tag."""
    keys = [key for key in table.layout if key.startswith("flag_") and key in table]
    names = [table.layout[key].names[0] for key in keys]
    return [
        {name: bool(value) for name, value in zip(names, row, strict=True) if value is not pd.NA}
        for row in articles[keys].to_numpy(object)
    ]


def _tag_lists(tags: pd.Series, flags: pd.Series) -> pd.Series:
    """Each article's own tags, and the names of its true flags."""
    lists = [
        list(dict.fromkeys([*filter(None, own.split("\n")), *filter(values.get, values)]))
        for own, values in zip(tags.fillna(""), flags, strict=True)
    ]
    return pd.Series(lists, tags.index, object)


def _versions(table: Table, now: float) -> pd.DataFrame:
    """Every row, parsed. A value is null where the row's file lacks its column."""
    cells = table.batches("from cells").read_all().to_pandas()
    versions = pd.DataFrame({"id": _ids(table, cells)})
    for key in ("category", "subcategory"):
        first = f"coalesce(({items_sql(key, ',')})[1], '')"
        cells[key] = table.column(
            rf"if(regexp_matches({key}, '^(\[.*\]|\{{[^:]*\}})$'), {first}, {key})"
        )
    for key in _TEXTS:
        table.refuse(
            cells[key].str.match(r"""\{["'][\w-]+["']: ?"""),
            key,
            f"is a nested object. Export its text, or name another column with --{key}-column.",
        )
        versions[key] = plain_text(cells[key]).where(cells[key].notna())
    versions["tags"] = _tags(table).where(cells["tags"].notna())
    for key in table.layout:
        if key.startswith("flag_"):
            versions[key] = _flag(cells[key].str.lower().isin(YES), cells[key])
    table.refuse(
        cells["published"].str.lower().isin(YES),
        "published",
        "is a flag, not a time. Name the column of times with --published-column.",
    )
    for key in ("published", "updated"):
        times = read_times(table, key)
        versions[key] = pd.arrays.IntegerArray(times, times <= NEVER)
    undated = versions["updated"].isna()
    # A version from the future would outrank every later correction.
    versions["updated"] = versions["updated"].mask((versions["updated"] > now + DAY).fillna(False))
    deleted = _deleted(table, cells["deleted"], now)
    if "published" not in table:
        table.refuse(
            cells["public"].str.lower().isin(NO),
            "public",
            "marks a draft, and the table has no publication times. Leave drafts out of it.",
        )
    hidden = cells["public"].str.lower().isin(NO)
    return versions.assign(
        draft=_flag(versions["published"].isna() | hidden, cells["published"]),
        unedited=_flag(undated, cells["updated"]),
        deleted=_flag(deleted, cells["deleted"]),
        follows_those_above=deleted | (cells["updated"].isna() & (cells["file"] > 0)),
    )


def _ids(table: Table, cells: pd.DataFrame) -> pd.Series:
    """Each row's id as it is stored. Refuses what cannot be one."""
    codes, ids = read_ids(table, "id")
    exact = table.form.exact_ids
    missing = np.asarray(ids == "") if exact else is_null(ids)
    table.refuse(missing[codes], "id", "is no id. Give the article one, or remove the row.")
    forbidden = '^".*"$' if exact else f'^".*"$|[{PICTURES}]'
    invalid = ids.str.contains(forbidden) | (ids.str.len() > _MAX_ID_CHARACTERS)
    table.refuse(
        invalid.to_numpy()[codes],
        "id",
        f"cannot be an id, which has at most {_MAX_ID_CHARACTERS:,} characters, no quotation marks "
        f"around it and none of {PICTURES}. Check --id-column.",
    )
    header = [name for file in table.files for name in (*file.names.values(), *file.unused) if name]
    table.refuse(
        cells["id"].isin(header) & cells["title"].isin(header),
        "id",
        "starts another header, in another order. Give the parts as separate files.",
    )
    stored = ids.map(pack_id).astype(str) if exact else article_ids(ids)
    return stored.take(codes).reset_index(drop=True)


def _tags(table: Table) -> pd.Series:
    """Each row's tags, one on each line."""
    split = {separator: items_sql("tags", separator) for separator in ",|;"}
    sql = rf"""case
        when tags like '[%' then {split[","]}
        when '|' in tags then {split["|"]}
        when ';' in regexp_replace(tags, '&#?\w+;', '', 'g') then {split[";"]}
        else {split[","]} end"""
    tags = table.column(sql).explode().dropna().astype(str)
    joined = (plain_text(tags) + "\n").groupby(level=0).sum()
    return joined.reindex(range(len(table)), fill_value="").astype(str)


def _deleted(table: Table, cells: pd.Series, now: float) -> pd.Series:
    """Whether each row is deleted, by a true flag or a past time. Refuses unclear cells."""
    flags = cells.fillna("").str.lower()
    table.refuse(
        ~flags.isin(YES + NO)
        & ~is_null(flags)
        & ~flags.str.contains(r"\d.*\d.*\d|^-1|^0|inf|never"),
        "deleted",
        "is neither true, false nor a time. Correct it, or ignore the column: --deleted-column ''.",
    )
    times = read_times(table, "deleted", f"if(lower(deleted) in {YES + NO}, '', deleted)")
    return flags.isin(YES) | ((times > NEVER) & (times <= now))


def _flag(values: pd.Series, cells: pd.Series) -> pd.Series:
    """`values` as nullable booleans, with null where `cells` is null."""
    return values.astype("boolean").where(cells.notna())

"""Tables in which one row is a whole list of shown articles."""

import re

import pandas as pd

from components.data.mind.lines import quote
from components.data.own_logs.ids import ArticleMatcher
from components.data.own_logs.tables.table import Table
from components.data.own_logs.text import NO, YES
from models.errors import InputError

# The column `role` that `flatten_lists` adds: a member of a row's list, or the row's own article.
LISTED, CHOSEN = "listed", "chosen"
_SAMPLE_ROWS = 1_000
_NULLS = r"('', 'null', 'nan', 'none', '\n')"


def items_sql(cell: str, separator: str) -> str:
    """SQL that splits a cell such as `a|b`, `["a", "b"]`, `{a,b}` or `[a b]` into a list."""
    items = f"string_split(trim({cell}, '[]{{}}'), '{separator}')"
    if separator == ",":
        items = f"coalesce(try_cast({cell} as varchar[]), {items})"
    trimmed = f"""list_transform({items}, lambda item: trim(item, ' "''\r\n'))"""
    return f"list_filter({trimmed}, lambda item: lower(item) not in {_NULLS})"


def find_lists(table: Table, articles: ArticleMatcher) -> tuple[str, str] | None:
    """The key of the column that holds lists of articles, if any, and their separator."""
    if table.form.columns.get("shown") == "":
        return None
    for key in filter(table.__contains__, ("shown", "impression", "article")):
        cells = table.query(f"select {key} from cells where {key} <> '' limit {_SAMPLE_ROWS}")
        named = key == "shown" and not _same_column(table, "shown", "impression")
        if separator := _separator(table, [cell for (cell,) in cells], articles, named):
            return key, separator
    return ("shown", ",") if table.form.columns.get("shown") else None


def flatten_lists(table: Table, key: str, separator: str) -> bool:
    """Replace each row by one for each article of its list, and one for each that was chosen.

    Returns whether the column `clicked` still says what kind of event a row is.
    """
    shown = items_sql(key, separator)
    chosen, has_kinds = _chosen_sql(table, key, separator)
    own_id = "impression" if has_list_ids(table, key) else "null"
    # Without an id, rows that are equal in all this are one list, logged twice.
    list_id = f"coalesce(nullif({own_id}, ''), hash(\"user\", date, time, {key})::varchar)"
    table.query(
        f"""create or replace table cells as
        select file, row, "user", date, time, clicked,
            if(len(listed) > 0, {list_id}, {own_id})::varchar as impression,
            unnest(listed || chosen) as article,
            unnest(repeat(['{LISTED}'], len(listed))
                || repeat([if(len(listed) > 0, '{CHOSEN}', '')], len(chosen))) as role
        from (select *, {chosen} as chosen
            from (select *, coalesce({shown}, []) as listed from cells))"""
    )
    for file in table.files:
        file.names["article"] = file.names.get(key, file.names.get("article", key))
    return has_kinds


def has_list_ids(table: Table, key: str) -> bool:
    """Whether the table has impression ids, given that the column `key` holds the lists."""
    return "impression" in table and not _same_column(table, key, "impression")


def refuse_unused_lists(table: Table, articles: ArticleMatcher) -> None:
    """Raise if an unused column holds lists of articles, which may be the real negatives."""
    if "shown" in table.form.columns:
        return
    for name, cells in table.files[-1].unused.items():
        if _separator(table, cells, articles, named=False):
            raise InputError(
                f"{table}: the column {quote(name)} holds lists of articles, such as "
                f"{quote(max(cells, key=len))}. If they were shown to the reader, add "
                f"--shown-column {quote(name)}. Otherwise add --shown-column ''."
            )


def _separator(table: Table, cells: list[str], articles: ArticleMatcher, named: bool) -> str | None:
    """The separator that cuts the cells into the most known ids, if they are lists of them.

    Less evidence is needed where the column is `named` as one of lists.
    """
    texts = pd.Series([cell for cell in cells if re.search(r"[,|; \[]", cell)], dtype=str)
    texts = texts[articles.find(texts) < 0]
    if len(texts) <= (0 if named else sum(map(bool, cells)) / 4):
        return None
    known_ids = {",": 0} if named and texts.str.startswith("[").all() else {}
    for separator in ",|; ":
        items = table.query(
            f"select unnest(items) from (select {items_sql('cell', separator)} as items "
            "from unnest(?::varchar[]) as cells(cell)) where len(items) > 1",
            texts.tolist(),
        )
        known = articles.find(pd.Series([item for (item,) in items], dtype=str)) >= 0
        if known.sum() > (0 if named else len(known) / 2):
            known_ids[separator] = known.sum()
    return max(known_ids, key=known_ids.__getitem__, default=None)


def _chosen_sql(table: Table, key: str, separator: str) -> tuple[str, bool]:
    """SQL for the articles that a row's reader chose, and whether `clicked` holds kinds of event.

    The column `clicked` may hold a label for each listed article, or the ids that were clicked.
    Failing those, the row's own article was chosen.
    """
    listed = f"{items_sql(key, separator)} as listed"
    has_article = "article" in table and not _same_column(table, key, "article")
    own_article = f"if(lower(coalesce(article, '')) in {_NULLS}, [], [article])"
    if "clicked" in table:
        clicked = f"coalesce({items_sql('clicked', separator)}, [])"
        sample = _sample(table, listed, clicked)
        are_flags = all(item.lower() in YES + NO for _, items in sample for item in items)
        if sample and are_flags and all(len(shown) == len(items) for shown, items in sample):
            table.refuse(
                table.column(f"len({clicked}) not in (0, len({items_sql(key, separator)}))"),
                "clicked",
                "does not have one label for each article of the list. Correct the row.",
            )
            mask = f"list_transform({clicked}, lambda label: lower(label) in {YES})"
            return f"list_where(listed, {mask})", False
        are_lists = bool(table.query("select 1 from cells where clicked like '[%' limit 1"))
        if _mostly_listed(sample) and (are_lists or not (are_flags and has_article)):
            is_id = "id in listed or id not in ('0', '-1')"
            return f"list_filter({clicked}, lambda id: {is_id})", False
        if has_article and not are_lists:
            return own_article, True
    elif has_article:
        click_columns = [name for name in table.files[-1].unused if "click" in name.lower()]
        is_clear = not click_columns and _mostly_listed(_sample(table, listed, own_article))
        if is_clear or "clicked" in table.form.columns:
            return own_article, False
    raise InputError(
        f"{table.cite(0, key)} is a list of articles, and it is not clear which were clicked. Name "
        "the column with their ids, or with a label for each, with --clicked-column. If each row's "
        "own article was clicked, name it with --article-column and add --clicked-column ''."
    )


def _sample(table: Table, listed: str, chosen: str) -> list[tuple[list[str], list[str]]]:
    """The listed and the chosen articles of the first rows that have both."""
    return table.query(
        f"select {listed}, {chosen} as chosen from cells "
        f"where len(listed) > 0 and len(chosen) > 0 limit {_SAMPLE_ROWS}"
    )


def _mostly_listed(sample: list[tuple[list[str], list[str]]]) -> bool:
    """Whether most chosen articles are in their row's list. 0 and -1 may stand for no click."""
    inside = [
        item in shown or item.removesuffix(".0") in shown
        for shown, chosen in sample
        for item in chosen
        if item in shown or item not in ("0", "-1")
    ]
    return 2 * sum(inside) > len(inside)


def _same_column(table: Table, key: str, other: str) -> bool:
    """Whether any file uses one column for both `key` and `other`."""
    return any(
        key in file.names and file.names[key] == file.names.get(other) for file in table.files
    )

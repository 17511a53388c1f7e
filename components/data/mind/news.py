"""`news.tsv`: one article on each line."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from components.data.mind.lines import LineBlock, Rows, quote, read_blocks
from components.data.mind.source import NEWS, find_file
from models.errors import InputError
from models.settings import ARTICLE_COLUMNS

LAYOUT = {
    "id": "(news|article|item|n)?id",
    "category": "category|vert(ical)?|section",
    "subcategory": "sub(category|vert(ical)?|section)",
    "title": "(news|article)?(title|headline)",
    "abstract": "abstract|summary",
    "url": "url|link",
    "title_entities": "titleentit(y|ies)",
    "abstract_entities": "abstractentit(y|ies)",
}
_ENTITY_COLUMNS = ("title_entities", "abstract_entities")


def read_news(path: Path, with_url: bool = False) -> pd.DataFrame:
    """The `ARTICLE_COLUMNS` of a `news.tsv`, or of the one in a folder or zip; each id once."""
    file = find_file(path, NEWS)
    blocks = [_parse(block) for block in read_blocks(file, LAYOUT)]
    if not blocks:
        raise InputError(f"{file} has no articles. Check that it was saved or copied whole.")
    articles = pd.concat(blocks)
    repeated = articles[articles["id"].duplicated(keep=False)].drop_duplicates(ARTICLE_COLUMNS)
    if len(conflicts := repeated["id"][repeated["id"].duplicated()]):
        first, second = repeated.index[repeated["id"] == conflicts.iloc[0]][:2]
        raise InputError(
            f"{file}, line {second}: the id {quote(conflicts.iloc[0])} is also on line {first}, "
            "with other content. Keep one of the two rows."
        )
    articles = articles.drop_duplicates("id", ignore_index=True)
    return articles if with_url else articles.drop(columns="url")


def entity_ids(text: str) -> list[str] | None:
    """The ids in one cell of entities, or None if the cell is not what MIND's format asks for."""
    try:
        entities = json.loads(text)
        ids = [entity["WikidataId"] for entity in entities]
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    are_text = all(isinstance(id_, str) and id_.isprintable() for id_ in ids)
    return ids if isinstance(entities, list) and are_text else None


def _parse(block: LineBlock) -> pd.DataFrame:
    """A block's articles, indexed by line number."""
    rows = Rows(block)
    columns = rows.columns(LAYOUT, required=4)
    # MIND has no quoting, but pandas and spreadsheets add it. A headline may have quotes of its
    # own, so only the other columns can tell.
    if any(pc.any(pc.starts_with(columns[name], '"')).as_py() for name in ("id", *_ENTITY_COLUMNS)):
        columns = {name: _unquoted(cells) for name, cells in columns.items()}
    rows.check_ids(columns["id"])
    _check_not_shifted(rows, columns)
    for name in _ENTITY_COLUMNS:
        columns[name] = _checked_entities(rows, name, columns[name])
    return pa.table(columns).select([*ARTICLE_COLUMNS, "url"]).to_pandas().set_axis(rows.numbers)


def _unquoted(cells: pa.Array) -> pa.Array:
    """Remove CSV quoting from the cells that have it."""
    inner = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
    is_quoted = pc.match_substring_regex(cells, r'^"([^"]|"")*"$')
    return pc.if_else(is_quoted, pc.ascii_trim_whitespace(inner), cells)


def _check_not_shifted(rows: Rows, columns: dict[str, pa.Array]) -> None:
    """Refuse a row that lacks a middle column, which puts its entities where text belongs."""
    ends_early = pc.equal(columns["abstract_entities"], "")
    for name in ("title", "abstract", "url"):
        rows.refuse(
            pc.and_(ends_early, pc.match_substring_regex(columns[name], r'^\[(\]$|\{")')),
            lambda _: (
                "a list of entities stands where text belongs, so a column is missing "
                f"({', '.join(LAYOUT)}). Keep the tab of an empty column, or join the row to its "
                "other half if a line break cut it."
            ),
        )


def _checked_entities(rows: Rows, name: str, column: pa.Array) -> pa.Array:
    """Return a column of entities with `[]` for empty cells. Refuses an invalid cell."""
    cells = pc.if_else(pc.equal(column, ""), "[]", column)
    rows.refuse(
        [cell != "[]" and entity_ids(cell) is None for cell in cells.to_pylist()],
        lambda row: (
            f"{name} is {quote(cells[row])}, not a JSON list of objects with a WikidataId. "
            "Correct it, or leave it empty."
        ),
    )
    return cells

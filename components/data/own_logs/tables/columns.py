"""Which column of a file holds what."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from components.data.mind.lines import quote
from components.data.own_logs.settings import DAY_COLUMNS, Column, TableFormat
from models.errors import InputError

Layout = Mapping[str, Column]


def match_columns(header: Sequence[str], layout: Layout, form: TableFormat) -> dict[str, list[int]]:
    """For each key of `layout` that the header has, the positions of its best name."""
    plain = [_plain(name) for name in header]
    found = {}
    for key, column in layout.items():
        names = [form.columns[key]] if key in form.columns else column.names
        if best := next((name for name in map(_plain, names) if name and name in plain), None):
            found[key] = [at for at, name in enumerate(plain) if name == best]
    # A separate day is of use only beside another column for the time.
    for key, day in DAY_COLUMNS.items():
        if key not in found or found.get(day) == found[key]:
            found.pop(day, None)
    if found.get("public") == found.get("published"):
        found.pop("public", None)
    return found


def missing_column(
    where: object, header: Sequence[str], key: str, column: Column, form: TableFormat
) -> InputError:
    """Return, for the caller to raise, the error that the file `where` lacks a column."""
    name = form.columns.get(key, column.names[0])
    flag = "--flag-columns" if key.startswith("flag_") else f"--{key.replace('_', '-')}-column"
    return InputError(
        f"{where}: there is no column {quote(name)}, for {column.holds}. Its columns are "
        f"{listed(header)}. Give the right name with {flag}; a header has to name the columns."
    )


def listed(names: Sequence[str]) -> str:
    """The first 30 names, quoted and separated by commas, for a message."""
    return ", ".join(quote(name) for name in names[:30] if name)


@lru_cache(maxsize=2**10)
def _plain(name: str) -> str:
    """A column's name in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name[:200].casefold())

"""Whether each row of the events table is a click, a showing or neither."""

import numpy as np

from components.data.mind.lines import quote
from components.data.own_logs.lists import CHOSEN, LISTED, flatten_lists
from components.data.own_logs.settings import ImportSettings
from components.data.own_logs.tables.table import Table
from components.data.own_logs.text import NO, YES, is_null
from models.errors import InputError

# `REDUNDANT` is a row's own article where the row only says that a list was shown.
SHOWN, CLICK, IGNORED, REDUNDANT = range(4)
_SHOWN_WORDS = frozenset({"impression", "shown"})


def read_list_kinds(table: Table, key: str, separator: str, settings: ImportSettings) -> np.ndarray:
    """Flattens a table of lists, and returns the kind of each new row."""
    _refuse_unlabelled_files(table)
    has_kinds = flatten_lists(table, key, separator)
    kinds = read_kinds(table, settings) if has_kinds else np.full(len(table), CLICK, np.int8)
    codes, roles = table.factorize("role")
    kinds[(roles == CHOSEN).to_numpy()[codes] & (kinds == SHOWN)] = REDUNDANT
    kinds[(roles == LISTED).to_numpy()[codes] & (kinds == CLICK)] = SHOWN
    return kinds


def read_kinds(table: Table, settings: ImportSettings) -> np.ndarray:
    """`CLICK`, `SHOWN` or `IGNORED`, for each row."""
    named = {
        CLICK: settings.click_values,
        SHOWN: settings.shown_values,
        IGNORED: settings.ignored_values,
    }
    if "clicked" not in table:
        if any(named.values()):
            raise InputError("Name the column that holds these values with --clicked-column.")
        _refuse_unused_labels(table)
        return np.full(len(table), CLICK, np.int8)
    _refuse_unlabelled_files(table)
    codes, distinct = table.factorize("clicked")
    values = distinct.str.lower().str.replace(r"^([01])[.,]0*$", r"\1", regex=True)
    kinds = np.full(len(values), -1, np.int8)
    if not settings.click_values:  # Where 2 is a click, 1 may well be a showing.
        kinds[values.isin([*YES, "click", "clicked"])] = CLICK
    kinds[values.isin([*NO, *_SHOWN_WORDS]) | is_null(values)] = SHOWN
    for kind, names in named.items():
        lowered = [name.lower() for name in names]
        kinds[values.isin(lowered) | distinct.isin(lowered)] = kind
    table.refuse(
        (kinds < 0)[codes],
        "clicked",
        "has no known meaning. List it in --click-values, --shown-values or "
        "--ignored-values. If every row is a click, add --clicked-column ''.",
    )
    return kinds[codes]


def _refuse_unused_labels(table: Table) -> None:
    """Raise if an unused column looks like click labels, before all rows count as clicks."""
    for name, cells in table.files[-1].unused.items():
        is_flag = {cell.lower() for cell in cells} - {""} <= {*YES, *NO} and any(cells)
        names_showings = not _SHOWN_WORDS.isdisjoint(map(str.lower, cells))
        is_label = names_showings or (is_flag and "click" in name.lower())
        if is_label and "clicked" not in table.form.columns:
            raise InputError(
                f"{table}: the column {quote(name)}, with values such as {quote(max(cells))}, may "
                f"say which rows are clicks. If so, add --clicked-column {quote(name)}. If every "
                "row is a click, add --clicked-column ''."
            )


def _refuse_unlabelled_files(table: Table) -> None:
    """Raise if some of the table's files have the `clicked` column and others lack it."""
    labelled = [file for file in table.files if "clicked" in file.names]
    for file in table.files:
        if labelled and "clicked" not in file.names:
            raise InputError(
                f"{file.path} has no column {quote(labelled[0].names['clicked'])}, which "
                f"{labelled[0].path} has, so its clicks cannot be told from its other events. "
                "Add the column, or leave the file out."
            )

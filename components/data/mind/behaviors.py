"""`behaviors.tsv`: one impression on each line."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from components.data.mind.lines import LineBlock, Rows, quote, read_blocks, split_ids
from components.data.mind.source import BEHAVIORS, NEWS, SourceFile, find_file
from models.errors import InputError
from serving.settings import MAX_CANDIDATES, MAX_HISTORY

_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")
_LATEST = pd.Timestamp("2201", tz="UTC").timestamp()
LAYOUT = {
    "id": "(impression|impr|imp)?(id|index)",
    "user": "(user|reader)(id)?|uid",
    "time": "(impression)?(time|timestamp|date|datetime)",
    "history": "(user)?(click|clicked)?(history|hist|news)",
    "candidates": "impressions?(news|log)?|candidates?(news)?",
}


def read_behaviors(path: Path) -> Iterator[pd.DataFrame]:
    """The impressions of a `behaviors.tsv`, or of the one in a folder or zip, block by block."""
    labelled, blocks = open_behaviors(find_file(path, BEHAVIORS))
    return (parse_behaviors(block, labelled) for block in blocks)


def open_behaviors(
    file: SourceFile, known: pa.Array | None = None
) -> tuple[bool, Iterator[LineBlock]]:
    """Return whether the file has labels, going by its first block, and all its blocks.

    `known` holds the articles' ids, which help to tell a label from the end of an id.
    """
    blocks = read_blocks(file, LAYOUT)
    first = next(blocks, None)
    if first is None:
        raise InputError(f"{file} has no impressions. Check that it was saved or copied whole.")
    entries = split_ids(Rows(first).columns(LAYOUT, required=5)["candidates"]).flatten()
    ids, valid, _ = _cut_labels(entries)
    labelled = 2 * valid.sum() >= len(valid)
    if known is not None:
        # An id may itself end in -0 or -1: prefer the reading that finds more of the articles.
        labelled &= (valid & _is_in(ids, known)).sum() >= _is_in(entries, known).sum()
    return bool(labelled), chain([first], blocks)


def parse_behaviors(
    block: LineBlock, labelled: bool, known: pa.Array | None = None
) -> pd.DataFrame:
    """A block's impressions, with `records.COLUMNS`. Every candidate must be among `known`."""
    rows = Rows(block)
    columns = rows.columns(LAYOUT, required=5)
    rows.check_ids(columns["id"])
    times = _parse_times(rows, columns["time"])
    history, entries = split_ids(columns["history"]), split_ids(columns["candidates"])
    _check_count(rows, history, "clicks in the history", 0, MAX_HISTORY)
    _check_count(rows, entries, "candidates", 1, MAX_CANDIDATES)
    ids, labels = _parse_candidates(rows, entries, labelled, known)
    table = {
        "id": columns["id"],
        "user": columns["user"],
        "time": times,
        "history": pc.binary_join(history, " "),
        "candidates": pc.binary_join(pa.ListArray.from_arrays(entries.offsets, ids), " "),
        "labels": pc.binary_join(pa.ListArray.from_arrays(entries.offsets, labels), ""),
    }
    return pa.table(table).to_pandas()


def _parse_times(rows: Rows, column: pa.Array) -> np.ndarray:
    """Parse a column of times into epoch seconds. A time without a zone counts as UTC."""
    texts = column.to_pandas()
    seconds = np.full(len(texts), np.nan)
    forms = {r"\d+/": "%m/%d/%Y %I:%M:%S %p", r"\d{4}-\d\d-\d\d|\d{8}T": "ISO8601"}
    for start, form in forms.items():
        chosen = texts.str.match(start).to_numpy()
        times = pd.to_datetime(texts[chosen], format=form, errors="coerce", utc=True)
        seconds[chosen] = (times.dt.as_unit("s") - _EPOCH).dt.total_seconds()
    rows.refuse(
        ~((seconds >= 0) & (seconds < _LATEST)),
        lambda row: (
            f"{quote(texts[row])} is not a time from 1970 to 2200. Write it month first, as "
            "11/9/2019 9:05:58 AM, or in ISO 8601, as 2019-11-09T09:05:58."
        ),
    )
    return seconds.astype(np.int64)


def _check_count(rows: Rows, lists: pa.ListArray, what: str, least: int, most: int) -> None:
    """Refuse a row whose list has under `least` or over `most` items. `what` names them."""
    counts = pc.list_value_length(lists).to_numpy()
    rows.refuse(counts < least, lambda _: f"no {what}. Complete the row or remove it.")
    rows.refuse(
        counts > most,
        lambda row: f"{counts[row]:,} {what}, over the limit of {most:,}. Shorten the list.",
    )


def _parse_candidates(
    rows: Rows, lists: pa.ListArray, labelled: bool, known: pa.Array | None
) -> tuple[pa.Array, pa.Array]:
    """The bare id and the label, empty if there is none, of every candidate in turn."""
    entries, row_of = lists.flatten(), pc.list_parent_indices(lists)

    def bad_label(index: int) -> str:
        """The error message for a candidate whose label is wrong."""
        return (
            f"the candidate {quote(entries[index])} has a missing, wrong or unexpected label. End "
            "every candidate in the file with -1 (clicked) or -0 (not clicked), or none of them."
        )

    ids, labels = entries, pa.repeat("", len(entries))
    if labelled:
        ids, valid, labels = _cut_labels(entries)
        rows.refuse(~valid, bad_label, row_of)

    def missing(index: int) -> str:
        """The error message for a candidate that is not among the articles."""
        if known is not None and ids[index].as_py().rpartition("-")[0] in known.to_pylist():
            return bad_label(index)
        return (
            f"the candidate {quote(ids[index])} is not in {NEWS}. Add the article, or use the "
            f"{NEWS} that came with this file."
        )

    if known is not None:
        rows.refuse(~_is_in(ids, known), missing, row_of)
    return ids, labels


def _cut_labels(entries: pa.Array) -> tuple[pa.Array, np.ndarray, pa.Array]:
    """Read entries as `ID-LABEL`: their ids, whether they have that form, and their labels."""
    ids = pc.utf8_slice_codeunits(entries, 0, -2)
    valid = pc.or_(pc.ends_with(entries, "-0"), pc.ends_with(entries, "-1"))
    valid = pc.and_(valid, pc.not_equal(ids, ""))
    return ids, np.asarray(valid), pc.utf8_slice_codeunits(entries, -1)


def _is_in(ids: pa.Array, known: pa.Array) -> np.ndarray:
    return np.asarray(pc.is_in(ids, known))

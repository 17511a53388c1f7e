"""Vectorised operations on the columns of a frame of impressions."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def listed_ids(column: pd.Series) -> tuple[pa.Array, np.ndarray]:
    """Every id in a `history` or `candidates` column, in turn, and the row that lists it."""
    texts = _texts(column)
    lists = pc.split_pattern(pc.if_else(pc.equal(texts, ""), None, texts), " ")
    return lists.flatten(), pc.list_parent_indices(lists).to_numpy()


def occurrences(column: pd.Series, text: str) -> np.ndarray:
    """How often `text` occurs in each row."""
    return pc.count_substring(_texts(column), text).to_numpy()


def clicked(labels: pd.Series) -> np.ndarray:
    """Turn label strings such as `010` into one flat array of booleans, one a candidate."""
    return np.frombuffer("".join(labels.tolist()).encode(), np.uint8) == ord("1")


def clicked_ids(impressions: pd.DataFrame) -> pa.Array:
    """The article of every click in labelled impressions."""
    return listed_ids(impressions["candidates"])[0].filter(clicked(impressions["labels"]))


def has_both_labels(impressions: pd.DataFrame) -> pd.Series:
    """Whether each impression has a click and a non-click, as training and metrics need."""
    return impressions["labels"].str.contains("01|10")


def count_values(kind: str, values: pd.Series | pa.Array | np.ndarray) -> pd.DataFrame:
    """Count each distinct value, as rows of `kind`, `value` (as text) and `count`."""
    counted = pc.value_counts(values if isinstance(values, pa.Array) else pa.array(values))
    table = {
        "value": counted.field("values").cast(pa.string()),
        "count": counted.field("counts"),
        "kind": pa.repeat(kind, len(counted)),
    }
    return pa.table(table).to_pandas()


def _texts(column: pd.Series) -> pa.Array:
    """A pandas column as one Arrow array of strings."""
    return pa.table({"text": column.astype("str")})["text"].combine_chunks()

"""Views of a frame of impressions that the data steps share."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from components.mind.lines import split_ids


def listed_ids(column: pd.Series) -> tuple[pa.Array, np.ndarray]:
    """Every id in a `history` or `candidates` column, in turn, and the row that lists it."""
    lists = split_ids(pa.array(column.tolist(), pa.large_string()))
    return lists.flatten(), pc.list_parent_indices(lists).to_numpy()


def clicked_ids(impressions: pd.DataFrame) -> pa.Array:
    """The article of every click in labelled impressions."""
    labels = np.frombuffer("".join(impressions["labels"].tolist()).encode(), np.uint8)
    return listed_ids(impressions["candidates"])[0].filter(labels == ord("1"))


def has_both_labels(impressions: pd.DataFrame) -> pd.Series:
    """Only an impression with a click and a pass can be learned from or measured."""
    return impressions["labels"].str.contains("01|10")


def count_values(kind: str, values: pd.Series | pa.Array | np.ndarray) -> pd.DataFrame:
    """Rows of `kind`, `value` (as text) and `count`, which `beam.total_counts` adds up."""
    counted = pc.value_counts(values if isinstance(values, pa.Array) else pa.array(values))
    table = {"value": counted.field("values").cast(pa.string()), "count": counted.field("counts")}
    return pa.table(table).to_pandas().assign(kind=kind)

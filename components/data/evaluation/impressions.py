"""The columns of a shard of impressions as flat arrays, which the metrics work on."""

import numpy as np
import pandas as pd
import pyarrow as pa

from components.data.impressions import listed_ids


def id_lists(column: pd.Series) -> tuple[pa.Array, np.ndarray]:
    """All the ids of `history` or `candidates`, end to end, and how many each impression has."""
    ids, rows = listed_ids(column)
    return ids, np.bincount(rows, minlength=len(column))

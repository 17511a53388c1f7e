"""Raw scores as Parquet: one row for each impression, and one row group for each shard."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SCORES_FILE = "scores.parquet"
SCHEMA = pa.schema([("id", pa.string()), ("scores", pa.list_(pa.float32()))])


class Scores(NamedTuple):
    ids: Sequence[str]
    counts: np.ndarray
    values: np.ndarray  # of all the impressions, end to end


def write_scores(path: Path, shards: Iterable[Scores]) -> None:
    with pq.ParquetWriter(path, SCHEMA, use_dictionary=False) as writer:
        for ids, counts, values in shards:
            lists = pa.ListArray.from_arrays(np.concatenate([[0], np.cumsum(counts)]), values)
            writer.write_table(pa.table({"id": ids, "scores": lists}, SCHEMA))


def read_scores(path: Path) -> Iterator[Scores]:
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            table = file.read_row_group(group)
            lists = table["scores"].combine_chunks()
            counts = lists.value_lengths().to_numpy()
            yield Scores(table["id"].to_pylist(), counts, lists.flatten().to_numpy())

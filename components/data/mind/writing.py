"""The columns and lines of MIND's files, many rows at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def mind_times(epoch_seconds: np.ndarray) -> pa.Array:
    """Format times as MIND does, in UTC: 11/9/2019 9:05:58 AM."""
    minutes, places = np.unique(epoch_seconds // 60, return_inverse=True)
    written = pc.strftime(pa.array(minutes * 60, pa.timestamp("s")), "%m/%d/%Y %I:%M")
    heads = texts(pc.replace_substring_regex(written, r"(^|[/ ])0", r"\1")).take(places)
    tails = texts([f":{second:02} {half}" for half in ("AM", "PM") for second in range(60)])
    is_afternoon = epoch_seconds // 43_200 % 2
    return pc.binary_join_element_wise(
        heads, tails.take(epoch_seconds % 60 + 60 * is_afternoon), _text("")
    )


def id_lists(values: pa.Array, lengths: np.ndarray, separator: str = " ") -> pa.Array:
    """Cut `values` into runs of `lengths`, and join each run into one string."""
    lists = pa.LargeListArray.from_arrays(np.append(0, np.cumsum(lengths)), values)
    return pc.binary_join(lists, _text(separator))


def tsv_lines(*columns: pa.Array) -> pa.Buffer:
    """Join columns of text into the bytes of tab-separated lines."""
    rows = pc.binary_join_element_wise(*columns, _text("\t"))
    ended = pa.concat_arrays([rows, texts([""])])
    return id_lists(ended, np.array([len(ended)]), "\n")[0].as_buffer()


def texts(values: object) -> pa.Array:
    """Convert a sequence of values to an Arrow array of strings."""
    return pa.table({"values": values})[0].cast(pa.large_string()).combine_chunks()


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())

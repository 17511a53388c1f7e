"""Impressions as TFRecords of `tf.Example`s, written and read without importing TensorFlow."""

import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import google_crc32c
import pandas as pd
import pyarrow as pa
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from serving.files import replacing

COLUMNS = ("id", "user", "time", "history", "candidates", "labels")
SHARD_SIZE = 5000
_TEXTS = tuple(name for name in COLUMNS if name != "time")

# The same on the wire as a `tf.Example`, whose map of features is a list of entries there.
_SCHEMA = """
name: "example.proto"
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
message_type { name: "Features"
  field { name: "feature" number: 1 type_name: "Entry" label: %(entries)s } }
message_type { name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "value" number: 2 type_name: "Feature" } }
message_type { name: "Feature"
  field { name: "text" number: 1 type_name: "Text" }
  field { name: "number" number: 3 type_name: "Number" } }
message_type { name: "Text" field { name: "value" number: 1 type: TYPE_STRING label: %(values)s } }
message_type { name: "Number" field { name: "value" number: 1 type: TYPE_INT64 label: %(values)s } }
"""


def _message_class(**labels: str) -> Any:
    """A protobuf class for `_SCHEMA`, with these fields repeated or single."""
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_SCHEMA % labels, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


# A list keeps the features in one order, so that equal impressions are equal bytes.
_Example = _message_class(entries="LABEL_REPEATED", values="LABEL_OPTIONAL")
# Protobuf merges what is repeated on the wire but single in the schema. So examples laid end to end
# parse, in one call, as a single entry that lists all their texts and all their numbers.
_Merged = _message_class(entries="LABEL_OPTIONAL", values="LABEL_REPEATED")


def write_shard(path: Path, impressions: pd.DataFrame) -> None:
    """Write a frame with `COLUMNS` as one TFRecord file."""
    with replacing(path) as partial, partial.open("wb") as file:
        for record in _serialize(impressions):
            file.write(b"".join((_header(len(record)), record, _checksum(record))))


def read_shard(path: Path) -> pd.DataFrame:
    """The impressions of one file: `time` is in epoch seconds, and the other `COLUMNS` are text."""
    values = _Merged.FromString(b"".join(_records(path))).features.feature.value
    table = {
        name: pa.array(values.text.value[place :: len(_TEXTS)], pa.large_string())
        for place, name in enumerate(_TEXTS)
    }
    table["time"] = pa.array(values.number.value[:], pa.int64())
    return pa.table(table).select(COLUMNS).to_pandas()


def _serialize(impressions: pd.DataFrame) -> Iterable[bytes]:
    """Yield each impression as the bytes of a `tf.Example`."""
    example = _Example()
    features = {name: example.features.feature.add(key=name).value for name in COLUMNS}
    slots = [value.number if name == "time" else value.text for name, value in features.items()]
    for row in zip(*(impressions[name].tolist() for name in COLUMNS), strict=True):
        for slot, value in zip(slots, row, strict=True):
            slot.value = value
        yield example.SerializeToString()


def _records(path: Path) -> Iterator[bytes]:
    """The payload of each record of a TFRecord file, checked against its checksum."""
    with path.open("rb") as file:
        while header := file.read(12):
            length = int.from_bytes(header[:8], "little")
            record = file.read(length) if header == _header(length) else None
            if record is None or file.read(4) != _checksum(record):
                raise OSError(f"{path} is damaged. Delete its artifact's folder and run again.")
            yield record


@lru_cache(maxsize=2**14)
def _header(length: int) -> bytes:
    """A TFRecord's length field, with its checksum."""
    packed = struct.pack("<Q", length)
    return packed + _checksum(packed)


def _checksum(data: bytes) -> bytes:
    """TFRecord's masked CRC-32C."""
    crc = google_crc32c.value(data)
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)

"""Impressions as TFRecords of `tf.Example`s, written and read without importing TensorFlow."""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import google_crc32c
import pandas as pd
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from components.files import replacing

COLUMNS = ("id", "user", "time", "history", "candidates", "labels")
SHARD_SIZE = 5000

# The same on the wire as a `tf.Example` with one value in each feature. A list in place of its map
# keeps the features in one order, so that equal impressions are equal bytes.
_SCHEMA = """
name: "example.proto"
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
message_type { name: "Features"
  field { name: "feature" number: 1 type_name: "Entry" label: LABEL_REPEATED } }
message_type { name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "value" number: 2 type_name: "Feature" } }
message_type { name: "Feature"
  field { name: "text" number: 1 type_name: "Text" }
  field { name: "number" number: 3 type_name: "Number" } }
message_type { name: "Text" field { name: "value" number: 1 type: TYPE_STRING } }
message_type { name: "Number" field { name: "value" number: 1 type: TYPE_INT64 } }
"""
_pool = descriptor_pool.DescriptorPool()
_pool.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))
_Example = message_factory.GetMessageClass(_pool.FindMessageTypeByName("Example"))


def write_shard(path: Path, impressions: pd.DataFrame) -> None:
    """Write a frame with `COLUMNS` as one TFRecord file."""
    with replacing(path) as partial, partial.open("wb") as file:
        for record in _serialize(impressions):
            length = struct.pack("<Q", len(record))
            file.write(b"".join((length, _checksum(length), record, _checksum(record))))


def read_shard(path: Path) -> pd.DataFrame:
    """The impressions of one file: `time` is in epoch seconds, and the other `COLUMNS` are text."""
    rows = []
    for record in _records(path):
        id_, user, time, history, candidates, labels = _Example.FromString(record).features.feature
        rows.append(
            (
                id_.value.text.value,
                user.value.text.value,
                time.value.number.value,
                history.value.text.value,
                candidates.value.text.value,
                labels.value.text.value,
            )
        )
    return pd.DataFrame(rows, columns=list(COLUMNS))


def _serialize(impressions: pd.DataFrame) -> Iterable[bytes]:
    example = _Example()
    features = {name: example.features.feature.add(key=name).value for name in COLUMNS}
    slots = [value.number if name == "time" else value.text for name, value in features.items()]
    for row in zip(*(impressions[name].tolist() for name in COLUMNS), strict=True):
        for slot, value in zip(slots, row, strict=True):
            slot.value = value
        yield example.SerializeToString()


def _records(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while length := file.read(8):
            record = file.read(struct.unpack("<Q", length)[0]) if _intact(length, file) else None
            if record is None or not _intact(record, file):
                raise OSError(f"{path} is damaged. Delete its artifact's folder and run again.")
            yield record


def _intact(data: bytes, file: BinaryIO) -> bool:
    return file.read(4) == _checksum(data)


def _checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)

"""Finding a table's files, and opening them as text."""

import glob
import io
import lzma
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import duckdb
import pyarrow as pa

from components.data.own_logs.settings import TableFormat
from models.errors import InputError

# By a file's first three bytes.
_COMPRESSIONS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2", b"(\xb5/": "zstd", b"\xfd7z": "xz"}
# Markers, checksums and notes that exports leave beside their parts.
_NOT_A_PART = re.compile(r"(?i)^([._]|readme|manifest)|\.(crc|md5|sha\d*|log)$")


def expand(paths: Sequence[Path]) -> list[Path]:
    """The files that paths, globs and folders name. `part-9` comes before `part-10`."""
    files: list[Path] = []
    for path in paths:
        if path.exists():
            found = _parts(path) if path.is_dir() else [path]
        else:
            matches = glob.glob(str(path), recursive=True)  # noqa: PTH207  (it may be absolute)
            found = [file for match in matches for file in _parts(Path(match))]
        if not found:
            raise InputError(f"{path} does not exist, or holds no files. Check the path.")
        files += sorted(found, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))
    return list(dict.fromkeys(files))


def _parts(path: Path) -> list[Path]:
    """The data files at or under `path`, without hidden files, checksums and notes."""
    if path.is_dir():
        return [file for inner in path.glob("[!._]*") for file in _parts(inner)]
    return [] if _NOT_A_PART.search(path.name) else [path]


def first_bytes(path: Path) -> bytes:
    """A file's first four bytes, which identify its format."""
    with path.open("rb") as file:
        return file.read(4)


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Turns the errors of opening, unpacking and parsing `path` into messages."""
    try:
        yield
    except (OSError, EOFError, lzma.LZMAError, pa.ArrowException, duckdb.Error) as error:
        cause = re.sub(r' in file "[^"]*"', "", str(error).partition("\n")[0])
        raise InputError(f"{path} cannot be read: {cause}\nExport or copy it again.") from error


@contextmanager
def open_text(path: Path, form: TableFormat) -> Iterator[TextIO]:
    """Open a file, compressed or not, as text. A wrong encoding raises an `InputError`."""
    encoding = _encoding(path, form)
    try:
        with io.TextIOWrapper(_unpacked(path), encoding) as text:
            yield text
    except UnicodeError:
        with io.TextIOWrapper(_unpacked(path), "utf-8", "replace") as text:
            line = next((number for number, row in enumerate(text, 1) if "\ufffd" in row), 1)
        raise InputError(
            f"{path}, line {line}: the text is not {encoding.removesuffix('-sig')}. Save it as "
            f"UTF-8, or give its encoding, as in --{form.table}-encoding cp1252."
        ) from None


def _encoding(path: Path, form: TableFormat) -> str:
    """Choose the encoding to read a file with.

    A byte-order mark or valid UTF-8 outranks the flag, which may be meant for another file.
    """
    with _unpacked(path) as file:
        start = file.read(2)
    if start in (b"\xff\xfe", b"\xfe\xff"):
        return "utf-16"
    if b"\0" in start and form.encoding == "utf-8":
        return "utf-16-le" if start[0] else "utf-16-be"
    with suppress(UnicodeError), io.TextIOWrapper(_unpacked(path), "utf-8") as text:
        # UTF-16 and ISO-2022 can pass for UTF-8, but for these control characters.
        if form.encoding == "utf-8" or not any("\0" in line or "\x1b" in line for line in text):
            return "utf-8-sig"
    return form.encoding


def _unpacked(path: Path) -> Any:
    """Open a file for reading bytes, decompressing it if it is compressed."""
    compression = _COMPRESSIONS.get(first_bytes(path)[:3])
    return lzma.open(path) if compression == "xz" else pa.input_stream(path, compression)

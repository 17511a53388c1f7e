"""Tab-separated text without quoting, in blocks of rows that know their line numbers."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from components.data.mind.source import SourceFile
from components.data.records import SHARD_SIZE
from models.errors import InputError

MAX_LINE_BYTES = 2**20
_MAX_BLOCK_BYTES = 2**25
_BYTE_ORDER_MARK = "\ufeff"
_BLANK = " \t\r\n\v\f"

# Each column's name, with a pattern for what a header may call it, in lower-case letters only.
Layout = Mapping[str, str]


@dataclass(frozen=True)
class LineBlock:
    """Whole lines of a file, from byte `offset` and line number `first_line`."""

    file: str
    offset: int
    first_line: int
    data: bytes


def read_blocks(file: SourceFile, layout: Layout) -> Iterator[LineBlock]:
    """The file after its header, if any, in blocks of `SHARD_SIZE` rows.

    Blank lines do not count as rows, so however a log was saved it is cut in the same places.
    """
    lines: list[bytes] = []
    offset, first_line, rows, size, started = 0, 1, 0, 0, False
    with file.open() as stream:
        for number, line in enumerate(iter(partial(stream.readline, MAX_LINE_BYTES + 1), b""), 1):
            if len(line) > MAX_LINE_BYTES:
                raise InputError(
                    f"{file}, line {number}: longer than the limit of {MAX_LINE_BYTES:,} bytes. "
                    "Check that this is the right file, and that its lines end in LF or CRLF."
                )
            if not started and _is_preamble(line, layout, f"{file}, line {number}"):
                offset, first_line = offset + len(line), number + 1
                continue
            started = True
            lines.append(line)
            size += len(line)
            rows += bool(line.removeprefix(codecs.BOM_UTF8).strip())
            if rows == SHARD_SIZE or size > _MAX_BLOCK_BYTES:
                if rows:
                    yield LineBlock(str(file), offset, first_line, b"".join(lines))
                lines, offset, first_line, rows, size = [], offset + size, number + 1, 0, 0
    if rows:
        yield LineBlock(str(file), offset, first_line, b"".join(lines))


def _is_preamble(line: bytes, layout: Layout, where: str) -> bool:
    """Whether this line, which no row precedes, is blank or a header."""
    text = line.decode("utf-8-sig", errors="replace").rstrip(_BLANK)
    if not text or "\r" in text:
        return not text
    cells = [re.sub(r"[\W_]", "", cell) for cell in text.lower().split("\t", len(layout) + 1)]
    # What pandas calls columns that have no names.
    if cells == [str(number) for number in range(len(layout))]:
        return True
    named = [
        (position, column)
        for position, cell in enumerate(cells)
        for column, pattern in enumerate(layout.values())
        if re.fullmatch(pattern, cell)
    ]
    # An id such as N1 marks a row, whatever its text says.
    if len(named) < 3 or re.search(r"\d", cells[0]):
        return False
    if any(position != column for position, column in named):
        raise InputError(
            f"{where}: the header's columns are not in MIND's order. "
            f"Save exactly these, without an index column: {', '.join(layout)}."
        )
    return True


class Rows:
    """The lines of a block that are not blank."""

    def __init__(self, block: LineBlock) -> None:
        self.file = block.file
        try:
            text = block.data.decode()
        except UnicodeDecodeError as error:
            line = block.first_line + block.data.count(b"\n", 0, error.start)
            raise InputError(
                f"{self.file}, line {line}: the text is not UTF-8 (byte "
                f"0x{block.data[error.start]:02x}). Save the file again with UTF-8 encoding."
            ) from None
        lines = pc.utf8_ltrim(pa.array(text.split("\n")), _BYTE_ORDER_MARK)
        filled = pc.not_equal(pc.ascii_ltrim_whitespace(lines), "")
        self.lines = lines.filter(filled)
        self.numbers = block.first_line + np.flatnonzero(filled)

    def refuse(
        self, wrong: ArrayLike, problem: Callable[[int], str], rows: ArrayLike | None = None
    ) -> None:
        """Raise for the first true value of `wrong`, which `problem` describes given its index.

        `wrong` has a value for each row, or else `rows` says which row each value belongs to.
        """
        if len(indices := np.flatnonzero(wrong)):
            index = int(indices[0])
            row = index if rows is None else np.asarray(rows)[index]
            raise InputError(f"{self.file}, line {self.numbers[row]}: {problem(index)}")

    def columns(self, layout: Layout, required: int) -> dict[str, pa.Array]:
        """Split the lines into trimmed columns, by name. A row needs the first `required`."""
        found = pc.count_substring(self.lines, "\t").to_numpy() + 1
        padded = pc.binary_join_element_wise(self.lines, "\t" * len(layout), "")
        cells = pc.split_pattern(padded, "\t", max_splits=len(layout))
        *columns, rest = (
            pc.ascii_trim_whitespace(pc.list_element(cells, index))
            for index in range(len(layout) + 1)
        )

        def problem(row: int) -> str:
            """The error message for a row with the wrong number of columns."""
            if found[row] == 1:
                return self.no_tabs(row)
            if "\r" in self.lines[row].as_py().strip():
                remedy = "Save the file with LF or CRLF line endings, not CR."
            elif found[row] < required:
                remedy = "Complete the row, or join it to its other half if a line break cut it."
            else:
                remedy = "Remove the extra columns, and any tab inside a value."
            return f"{found[row]} columns instead of {len(layout)} ({', '.join(layout)}). {remedy}"

        self.refuse((found < required) | np.asarray(pc.not_equal(rest, "")), problem)
        return dict(zip(layout, columns, strict=True))

    def no_tabs(self, row: int) -> str:
        """The error message for a row that has no tabs."""
        line = self.lines[row].as_py().strip()
        return f"{quote(line)} has no tabs. Save the file with tabs as its separator."

    def check_ids(self, ids: pa.Array) -> None:
        """Refuse an id that is empty, quoted or has a space in it."""
        self.refuse(
            pc.match_substring_regex(ids, r'^$|[\s\v]|^".*"$'),
            lambda row: (
                f"the id {quote(ids[row])} is empty, quoted or has a space in it. "
                "Give each row a bare id, and save the file without quoting."
            ),
        )


def quote(value: object) -> str:
    """A user's value for a message: short, and with its control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def split_ids(texts: pa.Array) -> pa.ListArray:
    """Each trimmed text as a list of its space-separated ids; an empty text has none."""
    lists = pc.ascii_split_whitespace(texts)
    return pc.if_else(pc.equal(texts, ""), pa.scalar([], lists.type), lists)

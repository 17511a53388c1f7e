"""A CSV file's header and line numbers, and the repair of files that DuckDB does not accept."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from components.data.own_logs.settings import TableFormat
from components.data.own_logs.tables.files import open_text
from models.errors import InputError

MAX_ROW_BYTES = 2**24
_HEADER_WITHIN_LINES = 50
_ESCAPES = {r"\n": " ", r"\r": " ", r"\t": " ", r"\N": ""}


@dataclass(frozen=True)
class CsvFile:
    path: Path
    form: TableFormat
    separator: str
    lines_above: int
    header: list[str]
    backslash_escapes: bool = False

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row below the header, with the line on which it starts. Refuses a broken row."""
        width = len(self.header)
        least = max((at for at, name in enumerate(self.header, 1) if name.strip()), default=0)
        with open_text(self.path, self.form) as text:
            lines: Iterator[str] = islice(text, self.lines_above + 1, None)
            if self.backslash_escapes:
                lines = (re.sub(r"\\.", lambda m: _ESCAPES.get(m[0], m[0]), line) for line in lines)
            reader = csv.reader(
                lines,
                delimiter=self.separator,
                quotechar=None if self.form.no_quoting else '"',
                escapechar="\\" if self.backslash_escapes else None,
                skipinitialspace=True,
                strict=True,
            )
            line = first = self.lines_above + 2
            try:
                for row in reader:
                    if "".join(row[width if len(row) >= least else 0 :]).strip():
                        raise InputError(
                            f"{self.path}, line {line}: {len(row)} columns, and the header has "
                            f"{width}. Complete or remove the row, and put quotation marks around "
                            f"a value with a {self.separator!r} or a line break in it."
                        )
                    if row:
                        yield line, (row + [""] * width)[:width]
                    line = first + reader.line_num
            except csv.Error:
                raise InputError(
                    f"{self.path}, line {line}: a value opens with a quotation mark and does not "
                    "end with one. Double the marks inside a quoted value, or add --no-quoting if "
                    "the file quotes nothing."
                ) from None

    def rewrite(self, target: Path) -> "CsvFile":
        """Write the rows to `target` as standard CSV.

        Returns this file, with `backslash_escapes` set if it could be read only with them.
        """
        errors = []
        for reading in (self, replace(self, backslash_escapes=True)):
            with target.open("w", encoding="utf-8", newline="") as file:
                try:
                    writer = csv.writer(file, delimiter=self.separator)
                    writer.writerows(row for _, row in reading.rows())
                    return reading
                except InputError as error:
                    errors.append(error)
        raise errors[0]


def find_header(path: Path, form: TableFormat, known: Callable[[list[str]], int]) -> CsvFile:
    """Find a CSV file's header row and separator.

    It is the one with the most names that `known` counts, or else the widest early row.
    """
    csv.field_size_limit(MAX_ROW_BYTES)
    with open_text(path, form) as text:
        lines = [text.readline(2**16) for _ in range(_HEADER_WITHIN_LINES)]
    choices = [
        CsvFile(path, form, separator, above, header)
        for above, line in enumerate(lines)
        if line or not above
        for separator in ",;\t|"
        for header in csv.reader([line], delimiter=separator, skipinitialspace=True)
    ]
    widest = max(choices[:20], key=lambda choice: len(choice.header))
    return max([widest, *choices], key=lambda choice: known(choice.header))

"""A CSV or Parquet table, as columns of text under our own names for them."""

import csv
import io
import re
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
from numpy.typing import ArrayLike

from components.data.mind.lines import quote
from components.data.own_logs.settings import Column, TableFormat
from models.errors import InputError

# How databases and spreadsheets write an empty cell, in lower case. A title is never one of these.
NULLS = ("", "null", r"\n", "none", "nan", "nat", "na", "n/a", "#n/a", "<na>", "undefined", "-")
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_MAX_CELL_CHARACTERS = 2**24

Layout = Mapping[str, Column]


@dataclass(frozen=True)
class Table:
    path: Path
    # Trimmed text, indexed by line (or by row, in Parquet). An absent column is not among them.
    cells: pd.DataFrame
    header: Sequence[str]
    positions: Mapping[str, int]
    unit: str = "line"

    def refuse(self, wrong: ArrayLike, key: str, problem: str) -> None:
        """Raise for the first row that is `wrong`, quoting its cell of the column `key`."""
        if len(rows := np.flatnonzero(wrong)):
            row = int(rows[0])
            raise InputError(
                f"{self.path}, {self.unit} {self.cells.index[row]}, column "
                f"{quote(self.header[self.positions[key]])}: {quote(self.cells[key].iloc[row])} "
                f"{problem}"
            )

    def describe(self) -> str:
        """Which column was taken for what, since a wrong guess would not show otherwise."""
        used = ", ".join(f"{key} = {quote(self.header[at])}" for key, at in self.positions.items())
        rest = [name for at, name in enumerate(self.header) if at not in self.positions.values()]
        unused = f"; not used: {_listed(rest)}" if any(rest) else ""
        return f"{self.path}: {len(self.cells):,} rows; {used}{unused}"


class _Header(NamedTuple):
    names: list[str]
    dialect: dict[str, Any]
    lines_above: int


def read_table(path: Path, layout: Layout, form: TableFormat) -> Table:
    """A CSV file, compressed or not, or a Parquet file or folder."""
    with readable(path):
        table = (_read_parquet if is_parquet(path) else _read_csv)(path, layout, form)
    if table.cells.empty:
        raise InputError(f"{path} has no rows. Check that it was exported and copied whole.")
    return table


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Turns the errors of opening, unpacking and parsing `path` into messages."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (OSError, pa.ArrowException, pd.errors.ParserError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read: {cause}\nExport it as CSV or Parquet.") from None


def is_parquet(path: Path) -> bool:
    return path.is_dir() or _magic(path) == b"PAR1"


def csv_header(path: Path, layout: Layout, form: TableFormat) -> list[str]:
    """The row that looks most like the header of a CSV file, if any names two of the columns."""
    names = _find_header(path, layout, form).names
    return names if len(_match(names, layout, form)) > 1 else []


def is_null(texts: pd.Series | pd.Index) -> np.ndarray:
    return np.asarray(texts.str.lower().isin(NULLS))


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _read_parquet(path: Path, layout: Layout, form: TableFormat) -> Table:
    data = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    header = data.schema.names
    positions = _positions(str(path), header, layout, form)
    cells = pd.DataFrame(
        {key: _as_text(data.to_table([header[at]])[0]) for key, at in positions.items()}
    )
    return Table(path, cells.set_axis(cells.index + 1), header, positions, "row")


def _as_text(values: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_timestamp(values.type) and values.type.tz:
        values = values.cast(pa.timestamp(values.type.unit, "UTC"))
    text = values.cast(pa.large_string()).fill_null("").to_pandas()
    if pa.types.is_floating(values.type):
        # Whole numbers in a column with gaps. Arrow would write the long ones as 1.7e+12.
        numbers = values.to_pandas()
        long = numbers.abs().between(1e9, 2**53) & text.str.contains("e")
        text[long] = numbers[long].map("{:f}".format).astype(str).str.removesuffix(".000000")
    return text.str.strip()


def _read_csv(path: Path, layout: Layout, form: TableFormat) -> Table:
    if _magic(path) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is a workbook or a zip. Save the table in it as CSV (UTF-8).")
    header = _find_header(path, layout, form)
    positions = _positions(f"{path}, line {header.lines_above + 1}", header.names, layout, form)
    lines = _checked_lines(path, header, form)
    used = sorted(set(positions.values()))
    with _opened(path, form, header.lines_above) as text:
        found = pd.read_csv(
            text,
            usecols=used,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            index_col=False,
            **header.dialect,
        ).set_axis(used, axis=1)
    cells = pd.DataFrame({key: found[at].str.strip() for key, at in positions.items()})
    # Files that were joined end to end repeat their header, perhaps after a byte-order mark.
    names = [header.names[at].strip() for at in positions.values()]
    is_header = cells.apply(lambda column: column.str.strip('\ufeff"')).eq(names).all(axis=1)
    cells = cells.set_axis(lines)[(cells.ne("").any(axis=1) & ~is_header).to_numpy()]
    return Table(path, cells, header.names, positions)


@contextmanager
def _opened(path: Path, form: TableFormat, skipped_lines: int = 0) -> Iterator[TextIO]:
    encoding = "utf-8-sig" if form.encoding == "utf-8" else form.encoding
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding) as text:
            for _ in range(skipped_lines):
                text.readline()
            yield text
    except UnicodeError:
        with io.TextIOWrapper(pa.input_stream(path), "utf-8", "replace") as text:
            line = next((number for number, row in enumerate(text, 1) if "\ufffd" in row), 1)
        raise InputError(
            f"{path}, line {line}: the text is not {form.encoding}. Save it as UTF-8, or give its "
            "--encoding, such as cp1252, cp1251, shift_jis or utf-16."
        ) from None


def _find_header(path: Path, layout: Layout, form: TableFormat) -> _Header:
    """The row, and the separator, that name most of the columns; failing that, the widest row."""
    csv.field_size_limit(_MAX_CELL_CHARACTERS)
    with _opened(path, form) as text:
        lines = [text.readline(2**16) for _ in range(_HEADER_WITHIN_LINES)]
    quoting = csv.QUOTE_NONE if form.no_quoting else csv.QUOTE_MINIMAL
    dialects: list[dict[str, Any]] = [
        {"delimiter": separator, "quoting": quoting, "skipinitialspace": True}
        for separator in _SEPARATORS
    ]
    rows = [
        _Header(next(csv.reader(lines[above:], **dialect)), dialect, above)
        for above in range(len(lines))
        for dialect in dialects
        if above == 0 or lines[above]
    ]
    widest = max((row for row in rows if row.lines_above < 5), key=lambda row: len(row.names))
    return max([widest, *rows], key=lambda row: len(_match(row.names, layout, form)))


def _checked_lines(path: Path, header: _Header, form: TableFormat) -> np.ndarray:
    """The line on which each row starts. pandas counts no lines, and passes over these faults."""
    width, ends = len(header.names), array("q")
    least = max(at for at, name in enumerate(header.names, 1) if name.strip())
    with _opened(path, form, header.lines_above) as text:
        rows = csv.reader(text, strict=True, **header.dialect)
        try:
            for row in rows:
                if len(row) != width and "".join(row[width if len(row) >= least else 0 :]).strip():
                    problem = (
                        f"{len(row)} columns, and the header has {width}. Complete or remove the "
                        "row, and put quotation marks around a value with a "
                        f"{header.dialect['delimiter']!r} or a line break in it."
                    )
                    break
                ends.append(rows.line_num)
            else:
                return np.asarray(ends)[:-1] + header.lines_above + 1
        except csv.Error:
            problem = (
                "a value opens with a quotation mark and does not end with one. Double the marks "
                "inside a quoted value, or add --no-quoting if the file quotes nothing."
            )
    raise InputError(
        f"{path}, line {header.lines_above + (ends[-1] if ends else 0) + 1}: {problem}"
    )


def _positions(where: str, header: list[str], layout: Layout, form: TableFormat) -> dict[str, int]:
    found = _match(header, layout, form)
    for key, column in layout.items():
        if key not in found and (column.required or form.columns.get(key)):
            name = form.columns.get(key, column.names[0])
            has = f"Its columns are {_listed(header)}" if any(header) else "It is empty"
            raise InputError(
                f"{where}: there is no column {quote(name)}, for {column.holds}. {has}. "
                f"Give the right name with --{key}-column; a header has to name the columns."
            )
        if len(found.get(key, ())) > 1:
            raise InputError(
                f"{where}: several columns are called {quote(header[found[key][0]])}. "
                f"Rename all but the one that holds {column.holds}."
            )
    return {key: places[0] for key, places in found.items()}


def _match(header: list[str], layout: Layout, form: TableFormat) -> dict[str, list[int]]:
    """For each column that the header has, its places under the best of its names."""
    plain = [_plain(name) for name in header]
    found = {}
    for key, column in layout.items():
        names = [form.columns[key]] if key in form.columns else column.names
        if best := next((name for name in map(_plain, names) if name in plain), None):
            found[key] = [at for at, name in enumerate(plain) if name == best]
    return found


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name[:200].casefold())


def _listed(names: Sequence[str]) -> str:
    return ", ".join(islice((quote(name) for name in names if name), 30))

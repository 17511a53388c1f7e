"""A table in one or more files, held by DuckDB so that it need not fit in memory."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from components.data.mind.lines import quote
from components.data.own_logs.settings import TableFormat
from components.data.own_logs.tables.columns import Layout, listed, missing_column
from components.data.own_logs.tables.files import expand, readable
from components.data.own_logs.tables.loading import Loader, TableFile
from models.errors import InputError
from serving.terminal import console, printable

# DuckDB moves what does not fit in this memory to disk. Each thread needs buffers of its own.
_CONFIG: dict[str, Any] = {
    "memory_limit": "1GB",
    "threads": 4,
    "autoinstall_known_extensions": False,
}
_BATCH_ROWS = 2**18


@dataclass(frozen=True)
class Table:
    """DuckDB's table `cells` has `file`, `row`, and trimmed text for each key of `layout`.

    A cell is null only where its file lacks the column. Arrays follow the order of `rowid`.
    """

    database: duckdb.DuckDBPyConnection
    files: list[TableFile]
    layout: Layout
    form: TableFormat

    def __len__(self) -> int:
        return int(self.query("select count(*) from cells")[0][0])

    def __contains__(self, key: str) -> bool:
        """Whether any of the files has a column for `key`."""
        return any(key in file.names for file in self.files)

    def __str__(self) -> str:
        more = f" and {len(self.files) - 1:,} more files" if len(self.files) > 1 else ""
        return f"{self.files[0].path}{more}"

    def query(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.database.execute(sql, parameters).fetchall()

    def batches(self, sql: str) -> pa.RecordBatchReader:
        """Run a query, and stream its result as Arrow record batches."""
        return self.database.sql(sql).to_arrow_reader(_BATCH_ROWS)

    def column(self, sql: str) -> pd.Series:
        """Evaluate an SQL expression for each row."""
        return self.batches(f"select {sql} from cells").read_all()[0].to_pandas()

    def factorize(self, key: str) -> tuple[np.ndarray, pd.Series]:
        """Each row's position among a column's distinct values, and those values."""
        cell = f"coalesce(cells.\"{key}\", '')"
        self.query(
            "create or replace table ids as select value, row_number() over () - 1 as code from "
            f"(select {cell} as value from cells group by value order by min(rowid))"
        )
        codes = np.empty(len(self), np.int32)
        for batch in self.batches(
            f"select cells.rowid, code from cells join ids on {cell} = value"
        ):
            codes[batch[0].to_numpy()] = batch[1].to_numpy()
        return codes, self.batches("select value from ids").read_all()[0].to_pandas()

    def require(self, key: str) -> None:
        """Raise an `InputError` unless some file has a column for `key`."""
        if key not in self:
            first = self.files[0]
            header = [*dict.fromkeys(first.names.values()), *first.unused]
            raise missing_column(self, header, key, self.layout[key], self.form)

    def cite(self, position: int, key: str) -> str:
        """Describe a cell for an error message: its file, line, column and value."""
        ((number, row, cell),) = self.query(
            f'select file, row, "{key}" from cells where rowid = {position}'
        )
        file = self.files[number]
        return f"{file.locate(row)}, column {quote(file.names.get(key, key))}: {quote(cell or '')}"

    def refuse(self, wrong: ArrayLike, key: str, problem: str) -> None:
        """Raise for the first row that is `wrong`, quoting its cell of the column `key`."""
        if np.any(wrong):
            raise InputError(f"{self.cite(int(np.argmax(wrong)), key)} {problem}")

    def describe(self) -> None:
        """Print which column was taken for what, since a wrong guess would not show otherwise."""
        pairs = dict.fromkeys(pair for file in self.files for pair in file.names.items())
        used = ", ".join(f"{key} = {quote(name)}" for key, name in pairs)
        rest = listed([*dict.fromkeys(name for file in self.files for name in file.unused)])
        console.print(
            printable(f"{self}: {len(self):,} rows; {used}{rest and '; not used: '}{rest}")
        )


@contextmanager
def open_table(
    paths: Sequence[Path], layout: Layout, form: TableFormat, scratch: Path | None = None
) -> Iterator[Table]:
    """Read files, globs and folders as one table. Temporary files go under `scratch`."""
    with (
        _interruptible(),
        tempfile.TemporaryDirectory(dir=scratch) as folder,
        duckdb.connect(config=_CONFIG | {"temp_directory": folder}) as database,
    ):
        columns = ", ".join(f'"{key}" varchar' for key in layout)
        database.execute("set enable_progress_bar = false")
        database.execute(f"create table cells (file integer, row integer, {columns})")
        loader, files = Loader(database, layout, form, Path(folder) / "copy"), list[TableFile]()
        for path in expand(paths):
            with readable(path):
                files += filter(None, [loader.load(path, len(files))])
        loader.copy.unlink(missing_ok=True)
        if not len(table := Table(database, files, layout, form)):
            raise InputError(
                f"{paths[0]} has no rows. Check that it was exported and copied whole."
            )
        for key in filter(form.columns.get, layout):
            table.require(key)
        yield table


@contextmanager
def _interruptible() -> Iterator[None]:
    """Undo DuckDB's wrapping of Ctrl-C in a RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        if "interrupted" in str(error):
            raise KeyboardInterrupt from None
        raise

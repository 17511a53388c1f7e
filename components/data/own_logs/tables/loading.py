"""Loads a CSV, JSON or Parquet file into DuckDB's table `cells`, as text."""

import glob
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

import duckdb

from components.data.mind.lines import quote
from components.data.own_logs.settings import TableFormat
from components.data.own_logs.tables.columns import Layout, match_columns, missing_column
from components.data.own_logs.tables.csv_files import MAX_ROW_BYTES, CsvFile, find_header
from components.data.own_logs.tables.files import first_bytes, open_text
from models.errors import InputError

_SAMPLE_ROWS = 100
_UNREADABLE = {
    b"PK\x03\x04": "a workbook or a zip",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"Obj\x01": "an Avro file",
    b"SQLi": "an SQLite database",
}
# SQL for a typed value as text. A float that may have lost digits keeps its exponent.
_AS_TEXT = {
    "DOUBLE": "if({0} % 1 = 0 and abs({0}) < 2**53, printf('%.0f', {0}), printf('%.16e', {0}))",
    "FLOAT": "if({0} % 1 = 0 and abs({0}) < 2**24, printf('%.0f', {0}), printf('%.6e', {0}))",
    "TIMESTAMP WITH TIME ZONE": "make_timestamp(epoch_us({0})) || 'Z'",
    "JSON": "{0} ->> '$'",
    "BLOB": r"coalesce(nullif(regexp_extract(try(decode({0})), '^[^\x00-\x08\x0e-\x1f]*$'), ''), "
    "if(octet_length({0}) = 16, hex({0})::uuid::varchar, lower(hex({0}))))",
}


@dataclass(frozen=True)
class TableFile:
    path: Path
    # The header's name for each key that the file has.
    names: dict[str, str]
    # The first values of each other column.
    unused: dict[str, list[str]]
    csv: CsvFile | None = None

    def locate(self, row: int) -> str:
        """Where a row is, for a message. Rows count from 1."""
        if self.csv is None:
            return f"{self.path}, row {row}"
        return f"{self.path}, line {next(islice(self.csv.rows(), row - 1, None))[0]}"


@dataclass(frozen=True)
class Loader:
    database: duckdb.DuckDBPyConnection
    layout: Layout
    form: TableFormat
    # Where a text file is copied as plain UTF-8, which is all that DuckDB reads.
    copy: Path

    def load(self, path: Path, number: int) -> TableFile | None:
        """Append a file's rows to `cells`. Returns None for an empty file."""
        if kind := _UNREADABLE.get(first_bytes(path)):
            raise InputError(f"{path} is {kind}. Save its table as CSV (UTF-8) or Parquet.")
        if first_bytes(path) == b"PAR1":
            rows = self.database.read_parquet(
                glob.escape(str(path.absolute())), hive_partitioning=False
            )
            return self._insert(path, number, rows, rows.columns)
        with open_text(path, self.form) as text:
            start = "".join(text.read(2**12).split())
        if start in ("", "[]"):
            return None
        if start.startswith(('{"', '[{"')):
            rows = self.database.read_json(
                self._copied(path), sample_size=-1, maximum_depth=1, hive_partitioning=False
            )
            return self._insert(path, number, rows, rows.columns)
        csv = find_header(
            path, self.form, lambda names: len(match_columns(names, self.layout, self.form))
        )
        self._copied(path, csv.lines_above + 1)
        try:
            return self._insert_csv(csv, number, "" if self.form.no_quoting else '"')
        except duckdb.InvalidInputException:
            return self._insert_csv(csv.rewrite(self.copy), number, '"')

    def _copied(self, path: Path, skipped_lines: int = 0) -> str:
        """Copy the file as UTF-8 to `self.copy`, and return that path escaped for DuckDB."""
        with open_text(path, self.form) as text, self.copy.open("w", encoding="utf-8") as copy:
            list(islice(text, skipped_lines))
            # Files that were joined end to end have a byte-order mark at each joint.
            copy.writelines(
                part.replace("\ufeff", "") for part in iter(partial(text.read, 2**20), "")
            )
        return glob.escape(str(self.copy))

    def _insert_csv(self, csv: CsvFile, number: int, quotes: str) -> TableFile:
        """Append the CSV rows in `self.copy` to `cells`, as file number `number`."""
        rows = self.database.read_csv(
            glob.escape(str(self.copy)),
            columns={f"c{at}": "varchar" for at in range(len(csv.header))},
            sep=csv.separator,
            quotechar=quotes,
            escapechar=quotes,
            header=False,
            auto_detect=False,
            hive_partitioning=False,
            max_line_size=MAX_ROW_BYTES,
            buffer_size=MAX_ROW_BYTES,
        )
        return replace(self._insert(csv.path, number, rows, csv.header), csv=csv)

    def _insert(
        self, path: Path, number: int, rows: duckdb.DuckDBPyRelation, header: list[str]
    ) -> TableFile:
        """Append the columns of `layout` as text, without blank rows and repeated headers."""
        cells = [
            f"coalesce(trim({_AS_TEXT.get(str(kind), '{0}::varchar').format(f'#{at}')}), '')"
            for at, kind in enumerate(rows.types, 1)
        ]
        # A folder such as date=2025-03-31 is a column of the files in it.
        folders = dict(part.split("=", 1) for part in path.parent.parts if "=" in part)
        folders = {name: value for name, value in folders.items() if name not in header}
        header = [name.strip() for name in (*header, *folders)]
        cells += [_literal(unquote(value)) for value in folders.values()]
        found = match_columns(header, self.layout, self.form)
        for key, column in self.layout.items():
            if column.required and key not in found:
                raise missing_column(path, header, key, column, self.form)
            if len(found.get(key, ())) > 1:
                raise InputError(
                    f"{path}: several columns are called {quote(header[found[key][0]])}. "
                    f"Rename all but the one that holds {column.holds}."
                )
        names = {key: header[at] for key, (at,) in found.items()}
        sample = rows.limit(_SAMPLE_ROWS).project(", ".join(cells)).fetchall()
        chosen = (
            f'{cells[found[key][0]] if key in found else "null"} as "{key}"' for key in self.layout
        )
        is_blank = " and ".join(f"\"{key}\" = ''" for key in names)
        is_header = " and ".join(
            f'"{key}" = {_literal(name)}' for key, name in names.items() if name not in folders
        )
        rows = rows.project(", ".join([str(number), "row_number() over ()", *chosen]))
        rows.filter(f"not ({is_blank}) and not ({is_header})").insert_into("cells")
        columns = {name: [row[at] for row in sample] for at, name in enumerate(header)}
        return TableFile(path, names, {n: v for n, v in columns.items() if n not in names.values()})


def _literal(text: str) -> str:
    """`text` as a constant in SQL."""
    return "'" + text.replace("'", "''") + "'"

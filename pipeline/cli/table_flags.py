"""The flags that say how to read a publisher's tables, for `import_logs` and `release refresh`."""

import argparse
from collections.abc import Mapping

from components.data.own_logs.settings import (
    ARTICLE_TABLE,
    EVENT_TABLE,
    PER_TABLE,
    Column,
    TableFormat,
)
from pipeline.cli.flags import add_setting_flags, settings_from


def add_event_flags(parser: argparse.ArgumentParser) -> None:
    _add_table_flags(parser, "events", EVENT_TABLE)


def add_article_flags(parser: argparse.ArgumentParser) -> None:
    _add_table_flags(parser, "articles", ARTICLE_TABLE)
    add_setting_flags(parser, "how the tables are written", TableFormat)


def table_format(arguments: argparse.Namespace, table: str = "articles") -> TableFormat:
    """Build the format of `table` from the flags. Its own flags override the shared ones."""
    columns = {
        flag.removesuffix("_column"): name
        for flag, name in vars(arguments).items()
        if flag.endswith("_column") and name is not None
    }
    own = {name: value for name in PER_TABLE if (value := getattr(arguments, f"{table}_{name}"))}
    return settings_from(TableFormat, arguments, table=table, columns=columns, **own)


def _add_table_flags(
    parser: argparse.ArgumentParser, table: str, layout: Mapping[str, Column]
) -> None:
    """Add a flag for each column's name, and the format flags for this table only."""
    group = parser.add_argument_group(f"the {table} table")
    for key, column in layout.items():
        text = f"{column.holds} (default: {', '.join(column.names)})"
        group.add_argument(f"--{key.replace('_', '-')}-column", metavar="NAME", help=text)
    for name in PER_TABLE:
        flag = name.replace("_", "-")
        group.add_argument(
            f"--{table}-{flag}",
            metavar=name.split("_")[-1].upper(),
            help=f"--{flag} for this table only",
        )

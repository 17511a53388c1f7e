"""The flags that say how to read a publisher's tables, for `import_logs` and `release refresh`."""

import argparse
from collections.abc import Mapping

from components.data.own_logs.settings import ARTICLE_TABLE, Column, TableFormat
from pipeline.cli.flags import add_setting_flags, settings_from


def add_article_flags(parser: argparse.ArgumentParser) -> None:
    add_column_flags(parser, "columns of the articles table", ARTICLE_TABLE)
    add_setting_flags(parser, "how the tables are written", TableFormat)


def table_format(arguments: argparse.Namespace) -> TableFormat:
    columns = {
        flag.removesuffix("_column"): name
        for flag, name in vars(arguments).items()
        if flag.endswith("_column") and name is not None
    }
    return settings_from(TableFormat, arguments, columns=columns)


def add_column_flags(
    parser: argparse.ArgumentParser, title: str, layout: Mapping[str, Column]
) -> None:
    group = parser.add_argument_group(title)
    for key, column in layout.items():
        text = f"{column.holds}{'' if column.required else ', optional'}"
        names = ", ".join(column.names)
        group.add_argument(f"--{key}-column", metavar="NAME", help=f"{text} (default: {names})")

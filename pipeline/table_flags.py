"""The flags that say how to read a publisher's tables, for `import_logs` and `release refresh`."""

import argparse
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from components.own_logs.settings import ARTICLE_TABLE, Column, TableFormat
from models.errors import InputError
from models.settings import Settings

Chosen = TypeVar("Chosen", bound=Settings)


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


def add_setting_flags(parser: argparse.ArgumentParser, title: str, kind: type[Settings]) -> None:
    """A flag for each field that has a description."""
    group = parser.add_argument_group(title)
    for name, field in kind.model_fields.items():
        options: dict[str, Any] = {
            "metavar": name.split("_")[-1].upper(),
            "help": field.description,
        }
        if field.default is False:
            options = {"action": "store_true", "help": field.description}
        elif field.default == ():
            options |= {"nargs": "+", "action": "extend", "metavar": "VALUE"}
        elif field.default is not None:
            options["help"] = f"{field.description} (default: {field.default})"
        if field.description:
            group.add_argument(_flag(name), **options)


def settings_from(kind: type[Chosen], arguments: argparse.Namespace, **more: Any) -> Chosen:
    given = {name: getattr(arguments, name, None) for name in kind.model_fields} | more
    try:
        return kind(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{_flag(str(problem['loc'][0]))}: {message}.") from None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")

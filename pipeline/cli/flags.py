"""Makes command-line flags from a settings class, and settings from the parsed flags."""

import argparse
from typing import Any, TypeVar

from pydantic import ValidationError

from models.errors import InputError
from models.settings import Settings

Chosen = TypeVar("Chosen", bound=Settings)


def add_setting_flags(parser: argparse.ArgumentParser, title: str, kind: type[Settings]) -> None:
    """Add a group of flags: one for each field of `kind` that has a description."""
    group = parser.add_argument_group(title)
    for name, field in kind.model_fields.items():
        if not field.description:
            continue
        text = field.description.replace("%", "%%")
        options: dict[str, Any] = {"metavar": name.split("_")[-1].upper()}
        if field.default is False:
            options = {"action": "store_true"}
        elif field.default == ():
            options = {"nargs": "+", "action": "extend", "metavar": "VALUE"}
        elif field.default is not None:
            text += f" (default: {field.default})"
        if field.annotation is int:
            options["metavar"] = "N"
        group.add_argument(_flag(name), help=text, **options)


def settings_from(kind: type[Chosen], arguments: argparse.Namespace, **more: Any) -> Chosen:
    """Validated settings from the parsed flags. An error names the flag."""
    given = {name: getattr(arguments, name, None) for name in kind.model_fields} | more
    try:
        return kind(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        where = "".join(f"{_flag(str(name))}: " for name in problem["loc"][:1])
        raise InputError(f"{where}{message}.") from None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")

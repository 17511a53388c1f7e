"""Validates what a user wrote as typed settings, with messages that say what to correct."""

import difflib
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from models.errors import InputError

Typed = TypeVar("Typed", bound=BaseModel)


def validate(kind: type[Typed], values: Any, where: str = "") -> Typed:
    """Parse `values` as `kind`. `where` is their dotted key in the configuration."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = [_explain(kind, problem, where) for problem in error.errors()]
        raise InputError("\n".join(dict.fromkeys(problems))) from None


def nearest(name: object, choices: Collection[str]) -> str:
    """A sentence that offers the closest of `choices`, or all of them if none is close."""
    if close := difflib.get_close_matches(str(name).lower(), choices, n=1):
        return f"Did you mean {close[0]}?"
    return f"The choices are: {', '.join(choices)}."


def dotted_keys(kind: type[BaseModel]) -> list[str]:
    """Every key that holds a value, such as `train.epochs`."""
    keys = []
    for name in kind.model_fields:
        section = _section(kind, name)
        keys += [f"{name}.{key}" for key in dotted_keys(section)] if section else [name]
    return keys


def _section(kind: type[BaseModel], name: str) -> type[BaseModel] | None:
    """The class of the field `name`, if it is a nested section."""
    annotation = kind.model_fields[name].annotation
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return None


def _explain(kind: type[BaseModel], problem: Mapping[str, Any], where: str) -> str:
    """One of pydantic's errors as a sentence."""
    path = [str(part) for part in problem["loc"]]
    key = ".".join(filter(None, [where, *path]))
    if problem["type"] == "extra_forbidden":
        return f"{key} is not a setting. {_nearest_key(kind, path)}"
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}"
    if problem["type"] in ("model_type", "dict_type"):
        return f"{key} should hold `key: value` pairs, not {problem['input']!r}."
    if problem["type"] == "missing":
        return f"{key} has to be set."
    return f"{key}: {problem['msg'].removeprefix('Input ')}, not {problem['input']!r}."


def _nearest_key(kind: type[BaseModel], path: list[str]) -> str:
    """A sentence that suggests the setting that a misspelt key may have meant."""
    *sections, name = path
    parent = kind
    for section in sections:
        parent = _section(parent, section) or parent
    # A right name in the wrong section is as common as a misspelt one.
    elsewhere = [key for key in dotted_keys(kind) if key.rpartition(".")[2] == name]
    if elsewhere and f"{name}s" not in parent.model_fields:
        return f"Did you mean {elsewhere[0]}?"
    prefix = "".join(f"{section}." for section in sections)
    return nearest(name, parent.model_fields).replace("mean ", f"mean {prefix}")

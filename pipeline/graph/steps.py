"""A call of a pipeline step, and the fingerprint under which its output is cached."""

import dataclasses
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pipeline.graph.code import CodeReader

FORMAT = 1
FINGERPRINT_LENGTH = 20


@dataclass(frozen=True)
class Step:
    """A function to call, with its arguments.

    `component` is `module:function`, so that a step which is reused imports nothing. An argument
    may be a setting, an artifact's folder, a `Keyed` value, or another `Step`, which is then built
    only if this one has to be.
    """

    label: str
    component: str
    arguments: dict[str, Any]
    # Modules that the component loads by name.
    modules: tuple[str, ...] = ()
    # Whether it goes on from what an interrupted attempt left in `out`.
    resumable: bool = False


@dataclass(frozen=True)
class Keyed:
    """An argument that is fingerprinted by `key`: a file by its contents, say, or not at all."""

    value: Any
    key: Any = None


def component_step(label: str, module: str, /, **arguments: Any) -> Step:
    """A step whose function has the name of its module or package under `components`."""
    return Step(label, f"components.{module}:{module.partition('.')[0]}", arguments)


def recipe_of(
    step: Step, code: CodeReader, name_of: Callable[[Step | Path], str]
) -> dict[str, Any]:
    """All that a step's output depends on, as JSON. `name_of` names an artifact."""

    def describe(value: Any) -> Any:
        """An argument as JSON values."""
        match value:
            case Step() | Path():
                return name_of(value)
            case Keyed():
                return describe(value.key)
            case BaseModel():
                return value.model_dump(mode="json", serialize_as_any=True)
            case dict():
                return {key: describe(item) for key, item in value.items()}
            case list() | tuple():
                return [describe(item) for item in value]
        return describe(vars(value)) if dataclasses.is_dataclass(value) else value

    return {
        "format": FORMAT,
        "component": step.component,
        "arguments": describe(step.arguments),
        "code": code.describe([step.component.partition(":")[0], *step.modules]),
    }


def fingerprint(recipe: dict[str, Any]) -> str:
    """A short hash of a step's recipe."""
    return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[
        :FINGERPRINT_LENGTH
    ]

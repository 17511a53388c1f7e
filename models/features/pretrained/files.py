"""Reads an encoder's JSON and safetensors files, and refuses missing or unsupported ones."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf
from pydantic import BaseModel, TypeAdapter, ValidationError
from safetensors import SafetensorError, safe_open

from models.errors import InputError

T = TypeVar("T")

_FLOAT_TYPES = ("F16", "BF16", "F32", "F64")


def unsupported(path: Path, what: str) -> InputError:
    """Return, for the caller to raise, the error that `what` in `path` is not supported."""
    return InputError(f"{path}: {what} is not supported.")


@contextmanager
def reading(path: Path, damage: type[Exception]) -> Iterator[None]:
    """Raises an `InputError` that names `path` if it is missing, or if the body raises `damage`."""
    if not path.is_file():
        raise InputError(f"{path} is missing. If the copy is incomplete, download it again.")
    try:
        yield
    except (OSError, damage) as error:
        raise InputError(f"{path} is damaged or incomplete ({error}). Download it again.") from None


def read_json(path: Path, schema: type[T]) -> T:
    """Parses a JSON file as `schema`, whose types list the values that are supported."""
    with reading(path, ValueError):
        try:
            return TypeAdapter(schema).validate_json(path.read_text("utf-8-sig"))
        except ValidationError as error:
            first = error.errors()[0]
        if first["type"] == "json_invalid":
            raise ValueError(first["msg"])
    # Pydantic's location also names the member of a union, as in `list[int]`.
    key = ".".join(str(part) for part in first["loc"] if "[" not in str(part)) or "the content"
    if first["type"] == "missing":
        raise InputError(f"{path}: {key} is missing.")
    raise InputError(f"{path}: {key} = {first['input']!r:.80} is not supported. {first['msg']}.")


def read_optional_json(path: Path, schema: Callable[[], T]) -> T:
    """Like `read_json`, but a missing file gives the schema's defaults."""
    return read_json(path, schema) if path.exists() else schema()  # type: ignore[arg-type]


class _ShardIndex(BaseModel):
    weight_map: dict[str, str]


class WeightFiles:
    """The tensors in a folder's safetensors files, sharded or not, by name and as float32."""

    def __init__(self, folder: Path, rename: Callable[[str], str] = str) -> None:
        self._folder = folder
        files, index = ["model.safetensors"], folder / "model.safetensors.index.json"
        if index.exists() and not (folder / files[0]).exists():
            files = sorted(set(read_json(index, _ShardIndex).weight_map.values()))
        elif not (folder / files[0]).exists():
            raise InputError(
                f"{folder} has no model.safetensors. If the copy is incomplete, download it again."
                " If the model has only pytorch_model.bin, save it anew with sentence-transformers."
            )
        self._stored: dict[str, tuple[Any, str]] = {}
        for name in files:
            with reading(folder / name, SafetensorError):
                file = safe_open(folder / name, "numpy")
            self._stored |= {rename(key): (file, key) for key in file.keys()}  # noqa: SIM118

    def array(self, name: str, *shape: int) -> np.ndarray:
        """The tensor `name`, checked to have the shape that the configuration implies."""
        if name not in self._stored:
            raise InputError(f"{self._folder}: the weights have no {name}.")
        file, key = self._stored[name]
        stored = file.get_slice(key)
        if stored.get_dtype() not in _FLOAT_TYPES:
            raise unsupported(self._folder, f"the type {stored.get_dtype()} of {key}")
        if tuple(stored.get_shape()) != shape:
            raise InputError(
                f"{self._folder}: {key} has the shape {stored.get_shape()}, but config.json implies"
                f" {list(shape)}."
            )
        return file.get_tensor(key).astype(np.float32, copy=False)

    def variable(self, name: str, *shape: int) -> tf.Variable:
        """The tensor `name` as a frozen variable, checked to have this shape."""
        return tf.Variable(self.array(name, *shape), trainable=False)

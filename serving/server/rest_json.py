"""TF Serving's two JSON formats for a prediction: by rows (`instances`) or columns (`inputs`)."""

import base64
import json
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from tensorflow_serving.apis.predict_pb2 import PredictResponse

from serving.protocol import read_tensor
from serving.server.refusal import Refusal


def parse_body(body: bytes) -> dict[str, Any]:
    """Parse a request's body as a JSON object, or raise a `Refusal`."""
    try:
        document = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"JSON Parse error: {error}") from error
    if not isinstance(document, dict):
        raise Refusal("JSON Value: Is not object")
    if not isinstance(document.get("signature_name", ""), str):
        raise Refusal("'signature_name' key must be a string value.")
    return document


def read_inputs(document: dict[str, Any], names: Collection[str]) -> dict[str, list[bytes]]:
    """Read each of the inputs `names`, as a string for each reader."""
    if "instances" in document and "inputs" in document:
        raise Refusal(
            "Not formatted correctly expecting only one of 'inputs' or 'instances' keys to exist"
        )
    if "instances" in document:
        columns = _columns_of_rows(document["instances"], names)
    elif "inputs" in document:
        columns = _columns(document["inputs"], names)
    else:
        raise Refusal("Missing 'inputs' or 'instances' key")
    return {name: [_read_string(value, name) for value in columns[name]] for name in names}


def write_outputs(response: PredictResponse, by_rows: bool) -> str:
    """The reply as JSON, converted one reader at a time to save memory."""
    columns = {
        name: map(_as_json, read_tensor(tensor)) for name, tensor in response.outputs.items()
    }
    if by_rows:
        rows = zip(*columns.values(), strict=True)
        return _object(
            [("predictions", _list(_object(zip(columns, row, strict=True)) for row in rows))]
        )
    return _object([("outputs", _object((name, _list(rows)) for name, rows in columns.items()))])


def _columns_of_rows(rows: Any, names: Collection[str]) -> dict[str, list[Any]]:
    """Check a request's `instances`, and turn them into a list for each input."""
    if not isinstance(rows, list):
        raise Refusal("Expecting 'instances' to be an list/array")
    if not rows:
        raise Refusal("No values in 'instances' array")
    for number, row in enumerate(rows):
        if not isinstance(row, dict) or set(row) != set(names):
            raise Refusal(
                f"Failed to process element: {number} of 'instances' list. "
                f"JSON object: keys must be equal to: {','.join(sorted(names))}"
            )
    return {name: [row[name] for row in rows] for name in names}


def _columns(inputs: Any, names: Collection[str]) -> dict[str, list[Any]]:
    """Check that a request's `inputs` has a list for each of `names`, and return it."""
    if not isinstance(inputs, dict):
        raise Refusal(
            "inputs is a plain value/list, but expecting an object as multiple input tensors "
            "required as per tensorinfo_map"
        )
    for name in names:
        if name not in inputs:
            raise Refusal(f"Missing named input: {name} in 'inputs' object.")
        if not isinstance(inputs[name], list):
            raise Refusal(f"Input {name} must be a list, with a string for each reader")
    return inputs


def _read_string(value: Any, name: str) -> bytes:
    """The bytes of a JSON string, or of `{"b64": ...}`. Refuses anything else."""
    try:
        match value:
            case str():
                return value.encode()
            case {"b64": str(encoded)} if len(value) == 1:
                return base64.b64decode(encoded, validate=True)
    except ValueError as error:
        raise Refusal(f"Unable to decode a value of {name}: {error}") from error
    raise Refusal(
        f"A value of {name} is not of expected type: string. "
        'Send ids as one string, such as "N1 N2", and bytes as {"b64": "..."}.'
    )


def _as_json(row: np.ndarray | bytes) -> str:
    """One reader's row of an output, as JSON text."""
    values = np.asarray(row, object if isinstance(row, bytes) else None)
    if values.dtype == np.float32:
        # The shortest decimals that read back as the same float32. Padding repeats one value.
        distinct, places = np.unique(values, return_inverse=True)
        values = distinct.astype(str).astype(np.float64)[places]
    return json.dumps(values.tolist(), default=lambda text: text.decode(errors="replace"))


def _list(items: Iterable[str]) -> str:
    """Join JSON texts into a JSON array."""
    return f"[{', '.join(items)}]"


def _object(members: Iterable[tuple[str, str]]) -> str:
    """Join pairs of a name and a JSON text into a JSON object."""
    return "{" + ", ".join(f"{json.dumps(name)}: {value}" for name, value in members) + "}"

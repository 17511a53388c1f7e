"""TF Serving's messages, to and from arrays. Uses TensorFlow's protos and nothing else of it."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from tensorflow.core.example.example_pb2 import Example
from tensorflow.core.framework import types_pb2
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from models.settings import ARTICLE_COLUMNS

Strings = Sequence[str | bytes] | np.ndarray

# Every type that a signature takes or returns, with the field of a TensorProto that holds it.
_TYPES: dict[int, tuple[np.dtype, str]] = {
    types_pb2.DT_STRING: (np.dtype(object), "string_val"),
    types_pb2.DT_FLOAT: (np.dtype(np.float32), "float_val"),
    types_pb2.DT_INT32: (np.dtype(np.int32), "int_val"),
    types_pb2.DT_BOOL: (np.dtype(bool), "bool_val"),
}
# A Python float takes eight times the memory of a float32.
_VALUES_AT_ONCE = 2**16
_PROTO_TYPES = {dtype: code for code, (dtype, _) in _TYPES.items()}


def as_bytes(strings: Strings) -> np.ndarray:
    """An array of `bytes` objects. NumPy's own string types would drop trailing zero bytes."""
    return np.array([text.encode() if isinstance(text, str) else text for text in strings], object)


def write_tensor(tensor: TensorProto, values: np.ndarray) -> None:
    """Fill `tensor` as TF Serving does by default: in the typed field, not `tensor_content`."""
    tensor.dtype = _PROTO_TYPES[values.dtype]
    for size in values.shape:
        tensor.tensor_shape.dim.add(size=size)
    field, flat = getattr(tensor, _TYPES[tensor.dtype][1]), values.ravel()
    for start in range(0, flat.size, _VALUES_AT_ONCE):
        field.extend(flat[start : start + _VALUES_AT_ONCE].tolist())


def read_tensor(tensor: TensorProto) -> np.ndarray:
    """`tensor` as an array. Raises ValueError if its values do not fill its shape."""
    dtype, field = _TYPES[tensor.dtype]
    shape = [dimension.size for dimension in tensor.tensor_shape.dim]
    if tensor.tensor_content:
        values = np.frombuffer(tensor.tensor_content, dtype)
    else:
        values = np.fromiter(getattr(tensor, field), dtype)
    if values.size != math.prod(shape):
        raise ValueError(f"{values.size} values do not fill the shape {shape}")
    return values.reshape(shape)


def predict_request(model: str, signature: str, inputs: Mapping[str, Strings]) -> PredictRequest:
    """A request to the newest version of `model`. Each input has a string for each reader."""
    request = PredictRequest(model_spec={"name": model, "signature_name": signature})
    for name, strings in inputs.items():
        write_tensor(request.inputs[name], as_bytes(strings))
    return request


def serialize_articles(articles: Iterable[Mapping[str, str]]) -> bytes:
    """One reader's `articles` input, from rows of `news.tsv` by column name."""
    rows = list(articles)
    example = Example()
    for column in ARTICLE_COLUMNS:
        if any(column in row for row in rows):
            values = as_bytes([row.get(column, "") for row in rows])
            example.features.feature[column].bytes_list.value.extend(values)
    return example.SerializeToString()

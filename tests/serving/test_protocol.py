import contextlib
import json
import tracemalloc

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.predict_pb2 import PredictResponse

from serving.protocol import as_bytes, read_tensor, serialize_articles, write_tensor
from serving.server import rest_json
from serving.server.service import Refusal


@pytest.mark.parametrize(
    "values",
    [
        as_bytes(["café", b"ends in zero\0", ""]),
        np.array([[1.5, np.finfo(np.float32).min], [0, 3]], np.float32),
        np.zeros((2, 0), np.float32),
        np.array([3, -1], np.int32),
        np.array([[True, False]]),
    ],
)
def test_tensors_mean_the_same_to_tensorflow(values):
    ours = TensorProto()
    write_tensor(ours, values)
    np.testing.assert_array_equal(tf.make_ndarray(ours), values, strict=True)
    np.testing.assert_array_equal(read_tensor(tf.make_tensor_proto(values)), values, strict=True)


def test_articles_become_parallel_lists():
    rows = [{"id": "A", "title": "One"}, {"id": "B", "title": "Two", "category": "news", "x": ""}]
    features = tf.train.Example.FromString(serialize_articles(rows)).features.feature
    assert {name: features[name].bytes_list.value for name in features} == {
        "id": [b"A", b"B"],
        "title": [b"One", b"Two"],
        "category": [b"", b"news"],
    }


@pytest.mark.parametrize("by_rows", [True, False])
def test_a_wide_reply_becomes_json_in_little_memory(by_rows):
    weights, response = np.zeros((64, 50, 50), np.float32), PredictResponse()
    weights[1, 2, 3] = 0.1
    write_tensor(response.outputs["weights"], weights)
    write_tensor(response.outputs["error"], as_bytes(["café"] * 64))
    tracemalloc.start()
    text = rest_json.write_outputs(response, by_rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 7 * weights.nbytes  # As Python floats they alone would take eight times.
    reply = json.loads(text)
    second = reply["predictions"][1] if by_rows else {k: v[1] for k, v in reply["outputs"].items()}
    assert (second["weights"][2][2:4], second["error"]) == ([0, 0.1], "café")


values = st.recursive(
    st.none() | st.integers() | st.text(st.characters(), max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["user", "b64"]), inner)
    ),
    max_leaves=5,
)
documents = st.dictionaries(st.sampled_from(["instances", "inputs", "signature_name"]), values)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.binary() | documents.map(lambda document: json.dumps(document).encode()))
def test_any_rest_body_gives_strings_or_a_refusal(body):
    with contextlib.suppress(Refusal):
        inputs = rest_json.read_inputs(rest_json.parse_body(body), ["user"])
        assert all(isinstance(value, bytes) for value in inputs["user"])

"""The serving contract over gRPC, against the stand-in or the server that CONTRACT_GRPC names."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tests.serving.contract import Contract
from tests.serving.contract.asking import assert_same, reader


@pytest.mark.parametrize("model", os.environ.get("CONTRACT_MODELS", "sfi").split(","))
class TestOverGrpc(Contract):
    @pytest.fixture
    def catalog(self, served_articles):
        return served_articles

    @pytest.fixture
    def call(self, channel, model):
        """With TensorFlow's own conversions, as anyone's client would use."""

        def call(signature, **inputs):
            request = PredictRequest(model_spec={"name": model, "signature_name": signature})
            for name, strings in inputs.items():
                request.inputs[name].CopyFrom(tf.make_tensor_proto(strings, tf.string))
            response = PredictionServiceStub(channel).Predict(request, timeout=120)
            return {name: tf.make_ndarray(tensor) for name, tensor in response.outputs.items()}

        return call

    def test_calls_at_the_same_moment_get_their_own_answers(self, ask, ids, rows):
        """These are the calls that a real server's batcher merges."""
        readers = [
            reader(ids[:n], ["fresh", *ids[n : 2 * n]], articles=[rows[n] | {"id": "fresh"}])
            for n in range(12)
        ]
        with ThreadPoolExecutor(len(readers)) as threads:
            answers = list(threads.map(lambda one: ask("rank_with_articles", one)[0], readers))
        for one, answer in zip(readers, answers, strict=True):
            assert_same(answer, ask("rank_with_articles", one)[0])

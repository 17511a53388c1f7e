"""Large calls wait their turn, and stop when their callers go. An endless call must be stopped."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from threading import Event

import grpc
import pytest
import requests
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from benchmarks.server_process import running_server
from serving.protocol import predict_request
from serving.server.cancellable_session import CancellableSession
from serving.server.large_calls import (
    MAX_LARGE_CALLS,
    SMALL_CALL_BYTES,
    SMALL_CALL_CANDIDATES,
    SMALL_CALL_READERS,
    is_large,
)
from serving.server.refusal import Refusal
from serving.server.service import ModelService
from serving.server.versions import ServedModel
from tests.serving.toy import READER, save_toy

LARGE = READER | {"history": ["N" * SMALL_CALL_BYTES]}
ENDLESS = LARGE | {"user": ["endless"]}


@pytest.fixture(scope="module")
def base_path(tmp_path_factory):
    return save_toy(tmp_path_factory.mktemp("toy") / "1", 1).parent


def request(inputs):
    return predict_request("toy", "", inputs)


def test_a_call_is_large_by_its_bytes_readers_or_candidates():
    def readers(count):
        return request({name: values * count for name, values in READER.items()})

    assert is_large(request(LARGE))
    assert is_large(request(READER | {"candidates": ["N " * (SMALL_CALL_CANDIDATES + 1)]}))
    assert not is_large(request(READER | {"candidates": ["N " * SMALL_CALL_CANDIDATES]}))
    assert is_large(readers(SMALL_CALL_READERS + 1))
    assert not is_large(readers(SMALL_CALL_READERS))


def test_a_full_queue_refuses_large_calls_only_and_empties_when_its_callers_go(base_path):
    model = ServedModel("toy", base_path, lambda folder: CancellableSession(folder, 1, 1))
    model.poll()
    service, abandoned = ModelService([model]), Event()

    def score(inputs, abandoned):
        return service.predict(request(inputs), abandoned).outputs["scores"].float_val[0]

    with ThreadPoolExecutor(MAX_LARGE_CALLS + 1) as threads:
        calls = [threads.submit(score, ENDLESS, abandoned) for _ in range(MAX_LARGE_CALLS + 1)]
        try:
            next(as_completed(calls, 60))
            assert score(READER, Event()) == 1
        finally:
            abandoned.set()
    codes = sorted(call.exception().code.name for call in calls)
    assert codes == ["CANCELLED"] * MAX_LARGE_CALLS + ["RESOURCE_EXHAUSTED"]
    with pytest.raises(Refusal, match="assertion failed"):
        score(LARGE | {"user": ["fails"]}, Event())
    assert score(LARGE, Event()) == 1


def test_the_server_stops_work_for_callers_who_have_gone_and_on_sigterm(base_path, tmp_path):
    flags = "--model_name=toy", f"--model_base_path={base_path}"
    with running_server(tmp_path / "log", *flags) as server:
        predict = PredictionServiceStub(grpc.insecure_channel(server.grpc)).Predict
        url = f"http://{server.rest}/v1/models/toy:predict"
        try:
            with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
                predict(request(ENDLESS), timeout=0.3)
            with pytest.raises(requests.Timeout):
                requests.post(url, json={"inputs": ENDLESS}, timeout=0.3)
            assert predict(request(LARGE), timeout=60).outputs["count"].int_val == [1]

            waiting = predict.future(request(ENDLESS))
            with pytest.raises(grpc.FutureTimeoutError):
                waiting.result(0.3)
            server.process.terminate()
            assert server.process.wait(60) == 0
        finally:
            server.process.kill()
    assert "Traceback" not in (tmp_path / "log").read_text()

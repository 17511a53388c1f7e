"""What only the stand-in does. The protocol that it shares with TF Serving is in test_contract*."""

import asyncio
import shutil
import socket
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import requests
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from benchmarks.server_process import free_ports, running_server
from serving.client import Client
from serving.protocol import predict_request
from serving.server import __main__ as command
from serving.server.cancellable_session import CancellableSession
from serving.server.refusal import Refusal
from serving.server.service import ModelService
from serving.server.versions import ServedModel
from serving.settings import MAX_MESSAGE_BYTES
from tests.serving.toy import READER, save_toy


@pytest.fixture(scope="module")
def toys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toys")
    return {score: save_toy(folder / str(score), score) for score in (1, 2)}


@pytest.fixture
def model(toys, tmp_path):
    shutil.copytree(toys[1], tmp_path / "1")
    model = ServedModel("toy", tmp_path, CancellableSession)
    model.poll()
    return model


def predict(model, request):
    return ModelService([model]).predict(request, threading.Event())


def served(model):
    response = predict(model, predict_request("toy", "", READER))
    return response.model_spec.version.value, response.outputs["scores"].float_val[0]


def test_the_highest_number_is_served_and_other_names_are_ignored(model, toys):
    for name, score in (("9", 1), ("00010", 2), ("11.unfinished", 1)):
        shutil.copytree(toys[score], model.base_path / name)
    model.poll()
    assert served(model) == (10, 2)
    shutil.rmtree(model.base_path / "00010")
    model.poll()
    assert served(model) == (9, 1)
    shutil.rmtree(model.base_path)
    model.poll()
    assert served(model) == (9, 1)


def test_an_old_version_lives_until_its_last_request_ends(model, toys):
    in_flight = model.current.session
    old = weakref.ref(in_flight._session)
    shutil.copytree(toys[2], model.base_path / "2")
    model.poll()
    assert in_flight.call("serving_default", **READER)["scores"] == 1
    del in_flight
    assert old() is None
    assert served(model) == (2, 2)


@pytest.mark.parametrize("damage", ["empty", "graph", "weights", "warm-up"])
def test_a_broken_version_is_reported_once_and_skipped(model, toys, damage, caplog):
    broken = model.base_path / "7"
    if damage == "empty":
        broken.mkdir()
    elif damage == "warm-up":
        save_toy(broken, 7, warm_up_user="fails")
    else:
        shutil.copytree(toys[2], broken)
        pattern = "saved_model.pb" if damage == "graph" else "variables/*.data-*"
        next(broken.glob(pattern)).write_bytes(b"cut short")
    model.poll()
    assert served(model) == (1, 1)

    shutil.copytree(toys[2], model.base_path / "2")
    model.poll()
    assert served(model) == (2, 2)
    assert caplog.text.count(f"Skipping {broken}") == 1
    failed, available = model.statuses()
    assert (failed.version, failed.state) == (7, failed.END)
    assert failed.status.error_message
    assert (available.version, available.state) == (2, available.AVAILABLE)


def test_a_folder_that_was_caught_half_copied_is_tried_again(model, toys):
    shutil.copytree(toys[2], model.base_path / "2", ignore=shutil.ignore_patterns("variables"))
    model.poll()
    assert served(model) == (1, 1)
    shutil.copytree(toys[2], model.base_path / "2", dirs_exist_ok=True)
    model.poll()
    assert served(model) == (2, 2)


def test_an_error_in_the_graph_keeps_its_status_code(model):
    with pytest.raises(Refusal, match="assertion failed") as refusal:
        predict(model, predict_request("toy", "", READER | {"user": ["fails"]}))
    assert refusal.value.code == grpc.StatusCode.INVALID_ARGUMENT


def test_a_tensor_with_fewer_values_than_its_shape_is_refused(model):
    request = predict_request("toy", "", READER)
    request.inputs["user"].tensor_shape.dim[0].size = 2
    with pytest.raises(Refusal, match="tensor parsing error: user"):
        predict(model, request)


def test_versions_come_and_go_with_no_failed_request(toys, tmp_path):
    base, log = tmp_path / "toy", tmp_path / "log"
    shutil.copytree(toys[1], base / "1")
    flags = [
        "--model_name=toy",
        f"--model_base_path={base}",
        "--file_system_poll_wait_seconds=0.05",
    ]
    done = threading.Event()

    with running_server(log, *flags) as server, Client(server.grpc, "toy", timeout=60) as client:

        def score():
            return client.rank(["N1"], ["N2"])[0].score

        def keep_calling():
            scores = {score()}
            while not done.wait(0.002):
                scores.add(score())
            return scores

        with ThreadPoolExecutor(4) as threads:
            callers = [threads.submit(keep_calling) for _ in range(4)]
            try:
                (base / "99").mkdir()
                for version, expected in ((2, 2), (3, 1), (4, 2), (5, 1)):
                    shutil.copytree(toys[expected], base / "new").rename(base / str(version))
                    shutil.rmtree(base / str(version - 1))
                    deadline = time.monotonic() + 60
                    while score() != expected:
                        assert time.monotonic() < deadline
            finally:
                done.set()
        assert set().union(*(caller.result() for caller in callers)) == {1, 2}

    assert server.process.returncode == 0
    assert "stand-in" in log.read_text().splitlines()[0]
    assert f"gRPC at {server.grpc}" in log.read_text()
    assert "Traceback" not in log.read_text()


def test_each_model_of_a_configuration_file_answers_for_itself(stand_in):
    scores = set()
    for name in ("sfi", "popularity"):
        with Client(stand_in.grpc, name, timeout=60) as client:
            scores.add(client.rank(["N1"], ["N2"])[0].score)
    assert len(scores) == 2


def test_a_message_over_the_limit_is_refused(stand_in):
    reader = READER | {"user": ["u" * MAX_MESSAGE_BYTES]}
    with grpc.insecure_channel(stand_in.grpc) as channel, pytest.raises(grpc.RpcError) as error:
        PredictionServiceStub(channel).Predict(predict_request("sfi", "", reader), timeout=60)
    assert error.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert str(MAX_MESSAGE_BYTES) in error.value.details()

    url = f"http://{stand_in.rest}/v1/models/sfi:predict"
    reply = requests.post(url, json={"inputs": reader}, timeout=60)
    assert reply.status_code == 413
    assert f"{MAX_MESSAGE_BYTES:,}" in reply.json()["error"]


@pytest.fixture
def refusal(monkeypatch, capsys):
    """The message with which the command exits 2."""

    def run(*flags):
        monkeypatch.setattr("sys.argv", ["server", f"--port={free_ports(1)[0]}", *map(str, flags)])
        monkeypatch.setattr("logging.basicConfig", lambda **settings: None)
        monkeypatch.setattr(asyncio, "run", _with_time_limit(asyncio.run))
        with pytest.raises(SystemExit, match="^2$"):
            command.main()
        return capsys.readouterr().err

    return run


def _with_time_limit(run):
    return lambda serving: run(asyncio.wait_for(serving, 30))


@pytest.mark.parametrize("flag", ["--port", "--rest_api_port"])
def test_a_busy_port_is_an_error_even_if_its_owner_would_share(refusal, tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as busy:
        port = busy.getsockname()[1]
        message = refusal(f"--model_base_path={tmp_path}", f"{flag}={port}")
    assert f"Cannot listen on 127.0.0.1:{port}" in message
    assert f"another {flag}" in message


def test_mistaken_flags_are_explained(refusal, toys, tmp_path):
    assert "give --model_base_path" in refusal()
    assert "is not a folder" in refusal("--model_base_path", tmp_path / "missing")
    assert "the folder above it" in refusal("--model_base_path", toys[1])
    assert "not --enable_batching" in refusal("--model_base_path", tmp_path, "--enable_batching")
    (tmp_path / "models.config").write_text("\nmodel_list {}")
    assert "2:1" in refusal("--model_config_file", tmp_path / "models.config")

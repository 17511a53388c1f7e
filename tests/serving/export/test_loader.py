"""Exports run through `tensorflow::LoadSavedModel`, the C++ loader that TF Serving uses."""

import os
import shutil
import subprocess
from pathlib import Path

import grpc
import pytest
import tensorflow as tf
import tensorflow_text
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from serving.protocol import predict_request, read_tensor
from tests.serving.contract.asking import INPUTS, assert_same, merged, reader

pytestmark = pytest.mark.skipif(
    not shutil.which("g++") and not os.environ.get("CI"), reason="needs g++"
)

TEXT_OPS = Path(tensorflow_text.__file__).parent / "python/ops/_normalize_ops.so"


@pytest.fixture(scope="module")
def loader(tmp_path_factory):
    program = tmp_path_factory.mktemp("loader") / "load_saved_model"
    source, libraries = Path(__file__).with_name("load_saved_model.cc"), tf.sysconfig.get_lib()
    command = ["g++", "-w", "-DNDEBUG", *tf.sysconfig.get_compile_flags(), source, "-o", program]
    command += ["-Wl,--no-as-needed", *tf.sysconfig.get_link_flags(), "-l:libtensorflow_cc.so.2"]
    subprocess.run([*command, f"-Wl,-rpath,{libraries}"], check=True)
    return program


@pytest.mark.parametrize("model", ["sfi", "caum"])
def test_every_signature_gives_what_the_server_gives(
    loader, export_of, stand_in, articles, tmp_path, model
):
    ids = articles["id"].tolist()
    fresh = [{"id": "fresh", "title": "Café owners WELCOME the rain"}]
    readers = [reader(ids[:9], [*ids[7:12], "fresh"], articles=fresh), reader([], ids[:2])]
    requests = {name: predict_request(model, name, merged(name, readers)) for name in INPUTS}
    for signature, request in requests.items():
        for name, tensor in request.inputs.items():
            (tmp_path / f"{signature}.{name}.in").write_bytes(tensor.SerializeToString())

    subprocess.run([loader, TEXT_OPS, export_of(model), tmp_path], check=True)

    with grpc.insecure_channel(stand_in.grpc) as channel:
        for signature, request in requests.items():
            served = PredictionServiceStub(channel).Predict(request, timeout=60).outputs
            expected = {name: read_tensor(tensor) for name, tensor in served.items()}
            loaded = {
                path.name.split(".")[1]: read_tensor(TensorProto.FromString(path.read_bytes()))
                for path in tmp_path.glob(f"{signature}.*.out")
            }
            assert expected["count"].all()
            assert_same(loaded, expected)

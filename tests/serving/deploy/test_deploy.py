"""The deployment files. With TF_SERVING_SOURCE set to a checkout, also against its source.

tensorflow-serving-api ships the model list's proto, but not those for batching and monitoring.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest
import tensorflow as tf
import yaml
from google.protobuf import descriptor_pb2, text_format
from tensorflow.core.protobuf import config_pb2, named_tensor_pb2
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from benchmarks.server_process import PROJECT
from serving.settings import MAX_READERS, THREADS_AN_OP

DEPLOY = PROJECT / "serving/deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


def settings_of(name):
    return re.sub("#.*", "", (DEPLOY / name).read_text())


@pytest.fixture(params=["cpu", "gpu"])
def service(request):
    return SERVICES[request.param]


@pytest.fixture
def source():
    if "TF_SERVING_SOURCE" not in os.environ:
        pytest.skip("needs TF_SERVING_SOURCE, a checkout of TF Serving, and protoc")
    return Path(os.environ["TF_SERVING_SOURCE"])


def test_the_images_are_the_tensorflow_that_exports():
    image = "tensorflow/serving:{}.{}.0".format(*tf.__version__.split("."))
    assert (SERVICES["cpu"]["image"], SERVICES["gpu"]["image"]) == (image, f"{image}-gpu")


def test_the_gpu_server_runs_compiled_programs_and_never_rounds_to_tf32():
    assert "--xla_gpu_compilation_enabled=true" in SERVICES["gpu"]["entrypoint"]
    assert SERVICES["gpu"]["environment"] == {"NVIDIA_TF32_OVERRIDE": "0"}


def test_ports_are_published_on_loopback_only(service):
    assert service["ports"] == ["127.0.0.1:8500:8500", "127.0.0.1:8501:8501"]


def test_every_file_that_a_flag_names_is_mounted(service):
    paths = re.findall(r"_file=\S*(/config/[\w.]+)", " ".join(service["command"]))
    assert len(paths) == 3
    for path in paths:
        (mount,) = [volume for volume in service["volumes"] if f":{path}:ro" in volume]
        assert f"./{Path(path).name}" in mount
        assert (DEPLOY / Path(path).name).is_file()


def test_threads_are_set_as_in_the_stand_in(service):
    assert f"--tensorflow_intra_op_parallelism={THREADS_AN_OP}" in service["command"]


def test_calls_at_once_do_not_depend_on_the_cores(service):
    assert {"--grpc_max_threads=64", "--rest_api_num_threads=64"} <= set(service["command"])


def test_batching_and_its_file_are_switched_on_together(service):
    """TF Serving does not start with a batching file but no batching."""
    assert [flag for flag in service["command"] if "batching" in flag] == [
        "--enable_batching=${BATCHING:-false}",
        "--batching_parameters_file=${BATCHING:+/config/batching.config}",
    ]


def test_the_model_list_names_only_models_that_a_default_run_publishes():
    config = text_format.Parse(settings_of("models.config"), ModelServerConfig())
    listed = {model.name: model.base_path for model in config.model_config_list.config}
    default = yaml.safe_load((PROJECT / "pipeline_config.yaml").read_text())["models"]
    assert listed.items() <= {name: f"/models/{name}" for name in default}.items()
    assert {model.model_platform for model in config.model_config_list.config} == {"tensorflow"}


def test_batching_has_the_stated_limit_and_never_pads_or_splits():
    batching = settings_of("batching.config")
    assert f"max_batch_size {{ value: {MAX_READERS} }}" in batching
    assert not re.search("splitting|allowed_batch_sizes|pad_", batching)


def test_prometheus_scrapes_the_page_that_is_served():
    (job,) = yaml.safe_load((DEPLOY / "prometheus.yml").read_text())["scrape_configs"]
    assert f'path: "{job["metrics_path"]}"' in settings_of("monitoring.config")


def test_tf_serving_has_every_flag(source, service):
    main = (source / "tensorflow_serving/model_servers/main.cc").read_text()
    known = set(re.findall(r'Flag\(\s*"(\w+)"', main))
    assert {flag.removeprefix("--").partition("=")[0] for flag in service["command"]} <= known


@pytest.mark.parametrize(
    ("name", "message", "proto"),
    [
        ("batching.config", "BatchingParameters", "servables/tensorflow/session_bundle_config"),
        ("monitoring.config", "MonitoringConfig", "config/monitoring_config"),
    ],
)
def test_tf_servings_own_protos_parse(source, tmp_path, name, message, proto):
    imported, waiting = {}, [config_pb2.DESCRIPTOR, named_tensor_pb2.DESCRIPTOR]
    for file in waiting:
        imported[file.name] = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
        waiting.extend(file.dependencies)
    imports = tmp_path / "tensorflow.descriptors"
    imports.write_bytes(
        descriptor_pb2.FileDescriptorSet(file=imported.values()).SerializeToString()
    )
    command = ["protoc", f"--proto_path={source}", f"--descriptor_set_in={imports}"]
    command += [f"--encode=tensorflow.serving.{message}", f"tensorflow_serving/{proto}.proto"]
    parsed = subprocess.run(command, input=(DEPLOY / name).read_bytes(), capture_output=True)
    assert parsed.returncode == 0, parsed.stderr.decode()
    assert parsed.stdout

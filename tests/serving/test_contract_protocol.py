"""TF Serving's gRPC and REST protocols, with the status codes and messages of its source."""

import base64
import os

import grpc
import numpy as np
import pytest
import requests
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from serving.protocol import predict_request, read_tensor, serialize_articles
from serving.settings import MAX_READERS
from tests.serving.contract.asking import INPUTS, LOWEST, assert_close

MODEL = os.environ.get("CONTRACT_MODELS", "sfi").split(",")[0]
ROW = {"user": "", "history": "", "candidates": "N1"}
COLUMNS = {name: [value] for name, value in ROW.items()}


def request(inputs=COLUMNS, output_filter=(), **spec):
    message = predict_request(MODEL, "", inputs)
    message.MergeFrom(PredictRequest(model_spec=spec, output_filter=output_filter))
    return message


@pytest.fixture
def predict(channel):
    return lambda message: PredictionServiceStub(channel).Predict(message, timeout=60)


@pytest.fixture
def status(channel):
    stub = ModelServiceStub(channel)
    return lambda **spec: stub.GetModelStatus(GetModelStatusRequest(model_spec=spec), timeout=60)


@pytest.fixture
def rest(server):
    def rest(path=f"{MODEL}:predict", method="POST", **body):
        reply = requests.request(
            method, f"http://{server.rest}/v1/models/{path}", timeout=60, **body
        )
        return reply.status_code, reply.json()

    return rest


def test_a_version_can_be_asked_for_and_is_available(predict, status):
    spec = predict(request()).model_spec
    assert (spec.name, spec.signature_name) == (MODEL, "serving_default")
    assert predict(request(version=spec.version)).model_spec == spec
    (version,) = status(name=MODEL, version=spec.version).model_version_status
    assert (version.version, version.state) == (spec.version.value, ModelVersionStatus.AVAILABLE)
    assert version in status(name=MODEL).model_version_status


def test_outputs_can_be_filtered_and_come_in_typed_fields(predict):
    outputs = predict(request(output_filter=["scores", "count"])).outputs
    assert set(outputs) == {"scores", "count"}
    assert (len(outputs["scores"].float_val), outputs["count"].int_val) == (1, [1])


def test_metadata_gives_each_signatures_inputs(channel):
    asked = GetModelMetadataRequest(model_spec={"name": MODEL}, metadata_field=["signature_def"])
    response = PredictionServiceStub(channel).GetModelMetadata(asked, timeout=60)
    signatures = SignatureDefMap.FromString(response.metadata["signature_def"].value).signature_def
    for name, inputs in INPUTS.items():
        assert set(signatures[name].inputs) == set(inputs)
        assert {"scores", "count", "error"} <= set(signatures[name].outputs)


@pytest.mark.parametrize(
    ("message", "code", "words"),
    [
        (PredictRequest(), "INVALID_ARGUMENT", "Missing ModelSpec"),
        (request(name="other"), "NOT_FOUND", "Servable not found for request: Latest(other)"),
        (request(version={"value": 10**9}), "NOT_FOUND", f"Specific({MODEL}, {10**9})"),
        (request(version_label="new"), "INVALID_ARGUMENT", "servable version label: new"),
        (request(signature_name="x"), "FAILED_PRECONDITION", 'signature key "x" not found'),
        (request({"user": [""]}), "INVALID_ARGUMENT", "required: {candidates,history}"),
        (request(COLUMNS | {"x": [""]}), "INVALID_ARGUMENT", "Sent extra: {x}"),
        (request({"user": [""], "history": [""], "x": [""]}), "INVALID_ARGUMENT", "candidates"),
        (request(COLUMNS | {"user": ["", ""]}), "INVALID_ARGUMENT", "equal 0th-dimension size"),
        (request(output_filter=["x"]), "INVALID_ARGUMENT", "alias not found in signature: x"),
        (request(output_filter=["count"] * 2), "INVALID_ARGUMENT", "duplicate output tensor alias"),
        (
            request(dict.fromkeys(ROW, [""] * (MAX_READERS + 1))),
            "INVALID_ARGUMENT",
            f"larger than maximum input batch size {MAX_READERS}",
        ),
    ],
)
def test_grpc_refusals(predict, message, code, words):
    with pytest.raises(grpc.RpcError) as error:
        predict(message)
    assert error.value.code().name == code
    assert words in error.value.details()


def test_the_status_of_an_unknown_model(status):
    with pytest.raises(grpc.RpcError, match="Could not find any versions of model other") as error:
        status(name="other")
    assert error.value.code() == grpc.StatusCode.NOT_FOUND


def test_rest_rows_and_columns_give_the_grpc_scores(rest, predict, served_ids):
    first, second, third = served_ids[:3]
    rows = [
        {"user": "U1", "history": first, "candidates": f"{second} {third}"},
        {"user": "", "history": "", "candidates": third},
    ]
    columns = {name: [row[name] for row in rows] for name in ROW}
    expected = read_tensor(predict(request(columns)).outputs["scores"])

    code, by_rows = rest(json={"instances": rows})
    assert code == 200
    assert_close(np.float32([row["scores"] for row in by_rows["predictions"]]), expected)
    last = by_rows["predictions"][1]
    assert (last["known"], last["count"], last["error"]) == ([True, False], 1, "")
    assert last["scores"][1] == pytest.approx(LOWEST, rel=1e-5)

    _, by_columns = rest(json={"inputs": columns})
    assert_close(np.float32(by_columns["outputs"]["scores"]), expected)
    assert by_columns["outputs"]["count"] == [2, 1]


def test_rest_takes_bytes_as_base64(rest):
    articles = serialize_articles([{"id": "fresh", "title": "Rain at last"}])
    row = ROW | {"candidates": "fresh", "articles": {"b64": base64.b64encode(articles).decode()}}
    _, reply = rest(json={"signature_name": "rank_with_articles", "instances": [row]})
    assert reply["predictions"][0]["known"] == [True]


def test_rest_status_and_metadata(rest, predict):
    number = predict(request()).model_spec.version.value
    healthy = {"error_code": "OK", "error_message": ""}
    available = {"version": str(number), "state": "AVAILABLE", "status": healthy}
    assert available in rest(MODEL, "GET")[1]["model_version_status"]
    assert rest(f"{MODEL}/versions/{number}", "GET") == (200, {"model_version_status": [available]})
    assert rest(f"{MODEL}/versions/{number}:predict", json={"inputs": COLUMNS})[0] == 200
    _, reply = rest(f"{MODEL}/metadata", "GET")
    assert set(INPUTS) <= set(reply["metadata"]["signature_def"]["signature_def"])


@pytest.mark.parametrize(
    ("call", "code", "words"),
    [
        ({"path": "other:predict", "json": {"inputs": COLUMNS}}, 404, "Latest(other)"),
        ({"path": f"{MODEL}/versions/0:predict", "json": {"inputs": COLUMNS}}, 404, "Specific("),
        ({"path": "other", "method": "GET"}, 404, "Could not find any versions"),
        ({"path": f"{MODEL}:rank"}, 400, "Malformed request: POST"),
        ({"data": b"{"}, 400, "JSON Parse error"),
        ({"json": [1]}, 400, "Is not object"),
        ({"json": {"rows": []}}, 400, "Missing 'inputs' or 'instances' key"),
        ({"json": {"instances": [ROW], "inputs": COLUMNS}}, 400, "expecting only one of"),
        ({"json": {"instances": []}}, 400, "No values in 'instances' array"),
        ({"json": {"instances": [{"user": ""}]}}, 400, "keys must be equal to: candidates,history"),
        ({"json": {"instances": [ROW | {"user": 1}]}}, 400, "is not of expected type: string"),
        ({"json": {"inputs": {"user": [""], "history": [""]}}}, 400, "named input: candidates"),
        ({"json": {"signature_name": "x", "inputs": COLUMNS}}, 400, 'name: "x" not found'),
    ],
)
def test_rest_refusals(rest, call, code, words):
    actual, reply = rest(**call)
    assert actual == code
    assert words in reply["error"]

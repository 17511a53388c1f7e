"""TF Serving's calls, with its status codes and messages, shared by gRPC and REST."""

from collections.abc import Iterable
from threading import Event

import numpy as np
import tensorflow as tf
from grpc import StatusCode
from tensorflow.core.framework.types_pb2 import DT_STRING
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef
from tensorflow_serving.apis.get_model_metadata_pb2 import (
    GetModelMetadataRequest,
    GetModelMetadataResponse,
    SignatureDefMap,
)
from tensorflow_serving.apis.get_model_status_pb2 import (
    GetModelStatusRequest,
    GetModelStatusResponse,
)
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from serving.export.session import DEFAULT_SIGNATURE
from serving.protocol import read_tensor, write_tensor
from serving.server.cancellable_session import CancellableSession
from serving.server.large_calls import LargeCallQueue, is_large
from serving.server.refusal import Refusal
from serving.server.versions import LoadedVersion, ServedModel
from serving.settings import MAX_READERS

_CODES = {code.value[0]: code for code in StatusCode}


class ModelService:
    """Answers Predict, GetModelMetadata and GetModelStatus, or raises a `Refusal`."""

    def __init__(self, models: Iterable[ServedModel[CancellableSession]]) -> None:
        self.models = {model.name: model for model in models}
        self._large_calls = LargeCallQueue()

    def predict(self, request: PredictRequest, abandoned: Event) -> PredictResponse:
        """Run a signature. The transport sets `abandoned` if the caller stops waiting."""
        _require_model_spec(request)
        version, session = self.find(request.model_spec)
        name = request.model_spec.signature_name or DEFAULT_SIGNATURE
        if name not in session.signatures:
            message = f'Serving signature key "{name}" not found.'
            raise Refusal(message, StatusCode.FAILED_PRECONDITION)
        inputs = _read_inputs(request, session.signatures[name])
        wanted = _wanted_outputs(request, session.signatures[name])
        try:
            if is_large(request):
                outputs = self._large_calls.run(session, name, inputs, abandoned)
            else:
                outputs = session.run(name, inputs)
        except tf.errors.OpError as error:
            raise Refusal(error.message, _CODES[error.error_code]) from error
        response = PredictResponse()
        response.model_spec.name = request.model_spec.name
        response.model_spec.signature_name = name
        response.model_spec.version.value = version.number
        for output in wanted:
            write_tensor(response.outputs[output], outputs[output])
        return response

    def metadata(self, request: GetModelMetadataRequest) -> GetModelMetadataResponse:
        """Answer GetModelMetadata with the model's signatures."""
        _require_model_spec(request)
        if not request.metadata_field:
            raise Refusal("GetModelMetadataRequest must specify at least one metadata_field")
        for field in request.metadata_field:
            if field != "signature_def":
                raise Refusal(f"Metadata field {field} is not supported")
        version, session = self.find(request.model_spec)
        response = GetModelMetadataResponse(
            model_spec={"name": request.model_spec.name, "version": {"value": version.number}}
        )
        response.metadata["signature_def"].Pack(SignatureDefMap(signature_def=session.signatures))
        return response

    def status(self, request: GetModelStatusRequest) -> GetModelStatusResponse:
        """Answer GetModelStatus with the state of the model's versions."""
        _require_model_spec(request)
        spec = request.model_spec
        statuses = self.models[spec.name].statuses() if spec.name in self.models else []
        wanted = "any versions"
        if spec.HasField("version"):
            statuses = [status for status in statuses if status.version == spec.version.value]
            wanted = f"version {spec.version.value}"
        if not statuses:
            raise Refusal(f"Could not find {wanted} of model {spec.name}", StatusCode.NOT_FOUND)
        return GetModelStatusResponse(model_version_status=statuses)

    def find(self, spec: ModelSpec) -> LoadedVersion[CancellableSession]:
        """The loaded version that `spec` asks for."""
        if not spec.name:
            raise Refusal("ModelSpec has no name specified.")
        if spec.HasField("version_label"):
            raise Refusal(f"Unrecognized servable version label: {spec.version_label}")
        loaded = self.models[spec.name].current if spec.name in self.models else None
        pinned = spec.HasField("version")
        if loaded and (not pinned or spec.version.value == loaded.version.number):
            return loaded
        wanted = (
            f"Specific({spec.name}, {spec.version.value})" if pinned else f"Latest({spec.name})"
        )
        raise Refusal(f"Servable not found for request: {wanted}", StatusCode.NOT_FOUND)


def _require_model_spec(
    request: PredictRequest | GetModelMetadataRequest | GetModelStatusRequest,
) -> None:
    if not request.HasField("model_spec"):
        raise Refusal("Missing ModelSpec")


def _read_inputs(request: PredictRequest, signature: SignatureDef) -> dict[str, np.ndarray]:
    """The request's inputs as arrays. Raises a `Refusal` unless they fit the signature."""
    sent, needed = set(request.inputs), set(signature.inputs)
    if len(sent) != len(needed):
        raise Refusal(
            f"input size does not match signature: {len(sent)}!={len(needed)} "
            f"len({_braced(sent)}) != len({_braced(needed)}). Sent extra: "
            f"{_braced(sent - needed)}. Missing but required: {_braced(needed - sent)}."
        )
    if sent != needed:
        name = min(needed - sent)
        raise Refusal(
            f"Signature input alias: {name}(feed name: {signature.inputs[name].name}) not found in "
            "request and no default value provided. "
            f"Inputs expected to be in the request {_braced(needed)}."
        )
    inputs = {}
    for name, tensor in request.inputs.items():
        if tensor.dtype != DT_STRING or len(tensor.tensor_shape.dim) != 1:
            raise Refusal(f"Input {name} must be a string tensor of shape [readers]")
        readers = tensor.tensor_shape.dim[0].size
        if readers > MAX_READERS:
            message = f"Task size {readers} is larger than maximum input batch size {MAX_READERS}"
            raise Refusal(message)
        try:
            inputs[name] = read_tensor(tensor)
        except ValueError as error:
            raise Refusal(f"tensor parsing error: {name}") from error
    if len({len(values) for values in inputs.values()}) > 1:
        raise Refusal("Batching Run() input tensors must have equal 0th-dimension size")
    return inputs


def _wanted_outputs(request: PredictRequest, signature: SignatureDef) -> list[str]:
    """The names in the request's `output_filter`, checked; all outputs if it is empty."""
    wanted: list[str] = []
    for name in request.output_filter:
        if name not in signature.outputs:
            raise Refusal(
                f"output tensor alias not found in signature: {name} "
                f"Outputs expected to be in the set {_braced(signature.outputs)}."
            )
        if name in wanted:
            raise Refusal(f"duplicate output tensor alias: {name}")
        wanted.append(name)
    return wanted or list(signature.outputs)


def _braced(names: Iterable[str]) -> str:
    """Format names as TF Serving's messages do: `{a,b}`."""
    return "{" + ",".join(sorted(names)) + "}"

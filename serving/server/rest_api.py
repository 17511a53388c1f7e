"""The REST side of the stand-in."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from threading import Event

from aiohttp import web
from aiohttp.typedefs import Handler
from google.protobuf.json_format import MessageToJson
from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_pb2 import ModelSpec

from serving.export.session import DEFAULT_SIGNATURE
from serving.protocol import predict_request
from serving.server import rest_json
from serving.server.refusal import Refusal
from serving.server.service import ModelService
from serving.settings import MAX_MESSAGE_BYTES

Endpoint = Callable[[ModelService, ModelSpec, bytes, Event], str]

HTTP_STATUSES = {
    StatusCode.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    StatusCode.FAILED_PRECONDITION: HTTPStatus.BAD_REQUEST,
    StatusCode.OUT_OF_RANGE: HTTPStatus.BAD_REQUEST,
    StatusCode.NOT_FOUND: HTTPStatus.NOT_FOUND,
    StatusCode.RESOURCE_EXHAUSTED: HTTPStatus.TOO_MANY_REQUESTS,
    StatusCode.UNIMPLEMENTED: HTTPStatus.NOT_IMPLEMENTED,
}


def rest_app(service: ModelService, workers: ThreadPoolExecutor) -> web.Application:
    """Build the REST application, whose calls run on `workers`."""

    def handler(endpoint: Endpoint) -> Handler:
        """Wrap an endpoint as an aiohttp handler that runs it on a worker thread."""

        async def handle(request: web.Request) -> web.Response:
            spec = ModelSpec(name=request.match_info["model"])
            if "version" in request.match_info:
                spec.version.value = int(request.match_info["version"])
            body, abandoned = await request.read(), Event()
            work = workers.submit(_answer, endpoint, service, spec, body, abandoned)
            try:
                return await asyncio.wrap_future(work)
            finally:
                # aiohttp cancels this handler when the caller disconnects.
                abandoned.set()

        return handle

    app = web.Application(client_max_size=MAX_MESSAGE_BYTES, middlewares=[_errors_as_json])
    for version in ("", r"/versions/{version:\d{1,18}}"):
        path = "/v1/models/{model:[^/:]+}" + version
        app.router.add_post(f"{path}:predict", handler(_predict))
        app.router.add_get(f"{path}/metadata", handler(_metadata))
        app.router.add_get(path, handler(_status))
    return app


def _answer(
    endpoint: Endpoint, service: ModelService, spec: ModelSpec, body: bytes, abandoned: Event
) -> web.Response:
    """Call an endpoint, and return its JSON, or its `Refusal` as an HTTP error."""
    try:
        return web.json_response(text=endpoint(service, spec, body, abandoned))
    except Refusal as refusal:
        status = HTTP_STATUSES.get(refusal.code, HTTPStatus.INTERNAL_SERVER_ERROR)
        return _error(str(refusal), status)


def _predict(service: ModelService, spec: ModelSpec, body: bytes, abandoned: Event) -> str:
    """Answer a JSON Predict request, in the format that it came in: rows or columns."""
    document = rest_json.parse_body(body)
    name = document.get("signature_name") or DEFAULT_SIGNATURE
    signatures = service.find(spec).session.signatures
    if name not in signatures:
        raise Refusal(f'Serving signature name: "{name}" not found in signature def')
    inputs = rest_json.read_inputs(document, signatures[name].inputs)
    request = predict_request(spec.name, name, inputs)
    request.model_spec.MergeFrom(spec)
    response = service.predict(request, abandoned)
    return rest_json.write_outputs(response, by_rows="instances" in document)


def _metadata(service: ModelService, spec: ModelSpec, body: bytes, abandoned: Event) -> str:
    """The model's signatures, as JSON."""
    request = GetModelMetadataRequest(model_spec=spec, metadata_field=["signature_def"])
    response = service.metadata(request)
    return MessageToJson(response, preserving_proto_field_name=True)


def _status(service: ModelService, spec: ModelSpec, body: bytes, abandoned: Event) -> str:
    """The state of the model's versions, as JSON."""
    response = service.status(GetModelStatusRequest(model_spec=spec))
    return MessageToJson(
        response, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Answer an oversized request or an unknown route with a JSON error."""
    try:
        return await handler(request)
    except web.HTTPRequestEntityTooLarge:
        message = f"The request is over the limit of {MAX_MESSAGE_BYTES:,} bytes"
        return _error(message, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed):
        message = f"Malformed request: {request.method} {request.path}"
        return _error(message, HTTPStatus.BAD_REQUEST)


def _error(message: str, status: HTTPStatus) -> web.Response:
    return web.json_response({"error": message}, status=status)

"""The gRPC side of the stand-in."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc

from serving.server.service import Refusal, Service
from serving.settings import MAX_MESSAGE_BYTES

MAX_WAITING_CALLS = 1024


class _Servicer(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    """The calls that are not set here answer UNIMPLEMENTED."""

    def __init__(self, service: Service) -> None:
        self.Predict = _handler(service.predict)
        self.GetModelMetadata = _handler(service.metadata)
        self.GetModelStatus = _handler(service.status)


def grpc_server(service: Service, workers: ThreadPoolExecutor) -> grpc.Server:
    """A server that has no port yet and is not started."""
    server = grpc.server(
        workers,
        options=[
            ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
            # By default a second server would share a busy port, and get some of its calls.
            ("grpc.so_reuseport", 0),
        ],
        maximum_concurrent_rpcs=MAX_WAITING_CALLS,
    )
    servicer = _Servicer(service)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(servicer, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(servicer, server)
    return server


def _handler(call: Callable[[Any], Any]) -> Callable[[Any, grpc.ServicerContext], Any]:
    def handle(request: Any, context: grpc.ServicerContext) -> Any:
        try:
            return call(request)
        except Refusal as refusal:
            code, message = refusal.code, str(refusal)
        # Out here, gRPC's exception does not keep the refusal's frames, and their session, alive.
        return context.abort(code, message)

    return handle

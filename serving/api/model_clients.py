"""Calls a model's newest version, in this process or on TF Serving."""

import gc
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import grpc
import numpy as np
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from serving.client.connection import CHANNEL_OPTIONS
from serving.export.session import Session
from serving.protocol import Strings, predict_request, read_tensor
from serving.server.versions import ServedModel

Outputs = dict[str, np.ndarray]


class ModelClient(Protocol):
    version: int  # 0 until one has answered
    signatures: frozenset[str]

    def poll(self) -> None:
        """Look for a new version."""

    def call(self, signature: str, inputs: Mapping[str, Strings]) -> Outputs:
        """Run a signature. Raises whatever the model or the connection does."""


class LocalModel:
    """Runs the export in this process. A new version is loaded beside the old one."""

    def __init__(self, name: str, base_path: Path) -> None:
        self._model = ServedModel(name, base_path, Session, unused=("explain", "recommend"))
        self.version, self.signatures = 0, frozenset[str]()

    def poll(self) -> None:
        if self._model.poll() and self.version:
            gc.collect()  # The old graph holds reference cycles.
        if loaded := self._model.current:
            self.version, self.signatures = (
                loaded.version.number,
                frozenset(loaded.session.signatures),
            )

    def call(self, signature: str, inputs: Mapping[str, Strings]) -> Outputs:
        if (loaded := self._model.current) is None:
            raise RuntimeError(f"no version of {self._model.name} has loaded")
        return loaded.session.call(signature, **inputs)


class RemoteModel:
    """Calls TF Serving over gRPC."""

    def __init__(self, name: str, address: str, timeout: float) -> None:
        self._name, self._timeout = name, timeout
        self._stub = PredictionServiceStub(grpc.insecure_channel(address, CHANNEL_OPTIONS))
        self.version, self.signatures = 0, frozenset[str]()

    def poll(self) -> None:
        request = GetModelMetadataRequest(
            model_spec={"name": self._name}, metadata_field=["signature_def"]
        )
        response, found = self._stub.GetModelMetadata(request, self._timeout), SignatureDefMap()
        response.metadata["signature_def"].Unpack(found)
        self.version, self.signatures = (
            response.model_spec.version.value,
            frozenset(found.signature_def),
        )

    def call(self, signature: str, inputs: Mapping[str, Strings]) -> Outputs:
        response = self._stub.Predict(predict_request(self._name, signature, inputs), self._timeout)
        return {name: read_tensor(tensor) for name, tensor in response.outputs.items()}

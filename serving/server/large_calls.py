"""Runs large calls one at a time, which bounds their memory and leaves room for small ones."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from threading import BoundedSemaphore, Event

import numpy as np
from grpc import StatusCode
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from serving.request_sizes import count_ids
from serving.server.cancellable_session import CancellableSession, wait_unless
from serving.server.refusal import Refusal

SMALL_CALL_READERS = 8
SMALL_CALL_CANDIDATES = 500
SMALL_CALL_BYTES = 16 * 2**10
MAX_LARGE_CALLS = 16  # running or waiting


def is_large(request: PredictRequest) -> bool:
    """Whether `request` has more bytes, readers or candidates than a small call may."""
    if request.ByteSize() > SMALL_CALL_BYTES:
        return True
    readers = max(len(tensor.string_val) for tensor in request.inputs.values())
    lists = request.inputs["candidates"].string_val if "candidates" in request.inputs else []
    return readers > SMALL_CALL_READERS or sum(count_ids(lists)) > SMALL_CALL_CANDIDATES


class LargeCallQueue:
    """A first-in, first-out queue of calls, shared by all models."""

    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1)
        self._places = BoundedSemaphore(MAX_LARGE_CALLS)

    def run(
        self,
        session: CancellableSession,
        signature: str,
        inputs: Mapping[str, np.ndarray],
        abandoned: Event,
    ) -> dict[str, np.ndarray]:
        """Wait for a turn, and run. Once `abandoned` is set, the call is dropped or stopped."""
        if not self._places.acquire(blocking=False):
            message = f"The queue is full: {MAX_LARGE_CALLS} large calls are running or waiting"
            raise Refusal(message, StatusCode.RESOURCE_EXHAUSTED)
        try:
            call = self._worker.submit(session.run_cancellable, signature, inputs, abandoned)
            wait_unless(abandoned, call)
            if abandoned.is_set():
                call.cancel()
                raise Refusal("The caller has gone", StatusCode.CANCELLED)
            return call.result()
        finally:
            self._places.release()

"""Runs the stand-in: opens the ports, loads the models, polls for new versions and shuts down."""

import asyncio
import gc
import logging
import os
import signal
import socket
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from pathlib import Path

from aiohttp import web
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from models.errors import InputError
from serving.server.cancellable_session import CancellableSession
from serving.server.grpc_api import grpc_server
from serving.server.large_calls import MAX_LARGE_CALLS
from serving.server.rest_api import rest_app
from serving.server.service import ModelService
from serving.server.versions import ServedModel

log = logging.getLogger(__name__)

# How long calls in progress may take after a signal to stop. Then they are cancelled.
GRACE_SECONDS = 1


async def serve(flags: Namespace) -> None:
    """Serve until SIGINT or SIGTERM."""
    models = _models(flags)
    service = ModelService(models)
    async with AsyncExitStack() as stack:
        # A large call holds a thread while it waits, so those threads are extra.
        threads = 4 * (os.cpu_count() or 1) + MAX_LARGE_CALLS
        workers = stack.enter_context(ThreadPoolExecutor(threads))
        server = grpc_server(service, workers)
        # gRPC does not say why it cannot have a port, so ask for it ourselves first.
        _listen(flags.host, flags.port, "--port").close()
        server.add_insecure_port(_address(flags.host, flags.port))
        if flags.rest_api_port:
            rest_socket = _listen(flags.host, flags.rest_api_port, "--rest_api_port")

        # Later collections skip all that is imported by now, and so hardly delay a call.
        gc.freeze()
        for model in models:
            model.poll()
            if model.current is None:
                log.warning("Nothing to serve yet: waiting for a version in %s", model.base_path)

        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        if flags.rest_api_port:
            runner = web.AppRunner(
                rest_app(service, workers),
                access_log=None,
                handler_cancellation=True,
                shutdown_timeout=GRACE_SECONDS,
            )
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.SockSite(runner, rest_socket).start()
            log.info("REST at http://%s/v1/models/", _address(flags.host, flags.rest_api_port))
        server.start()
        stack.callback(lambda: server.stop(GRACE_SECONDS).wait())
        log.info("gRPC at %s. Ctrl-C stops the server.", _address(flags.host, flags.port))
        await _poll_models(models, flags.file_system_poll_wait_seconds, stopping)


async def _poll_models(
    models: list[ServedModel[CancellableSession]], seconds: float, stopping: asyncio.Event
) -> None:
    """Look for new versions every `seconds`, or never if it is 0, until `stopping` is set."""
    while not stopping.is_set():
        try:
            await asyncio.wait_for(stopping.wait(), seconds or None)
        except TimeoutError:
            for model in models:
                if await asyncio.to_thread(model.poll):
                    # An old graph holds reference cycles, and would wait long for a collection.
                    gc.collect()


def _models(flags: Namespace) -> list[ServedModel[CancellableSession]]:
    """The models that the flags name, not yet loaded. Refuses a wrong folder."""
    if flags.model_config_file:
        paths = _read_model_config(flags.model_config_file)
    else:
        paths = {flags.model_name: flags.model_base_path}
    for path in paths.values():
        if not path.is_dir():
            raise InputError(
                f"{path} is not a folder. Give a model's folder of versions, such as "
                "runs/serving/sfi, which `python -m pipeline.run` writes."
            )
        if (path / "saved_model.pb").exists():
            raise InputError(f"{path} is one version. Give the folder above it, {path.parent}.")
    threads = flags.tensorflow_intra_op_parallelism, flags.tensorflow_inter_op_parallelism
    return [
        ServedModel(name, path, lambda folder: CancellableSession(folder, *threads))
        for name, path in paths.items()
    ]


def _read_model_config(path: Path) -> dict[str, Path]:
    """Read TF Serving's model config file, as each model's folder by its name."""
    try:
        models = text_format.Parse(path.read_bytes(), ModelServerConfig()).model_config_list.config
    except (OSError, ValueError, text_format.ParseError) as error:
        raise InputError(f"{path} cannot be read as a ModelServerConfig: {error}") from error
    if not models or not all(model.name and model.base_path for model in models):
        raise InputError(f"{path} must list at least one model, each with a name and a base_path.")
    if any(model.HasField("model_version_policy") or model.version_labels for model in models):
        raise InputError(
            f"{path} sets a version policy or labels. The stand-in serves only the newest "
            "version: remove them, or use TF Serving."
        )
    return {model.name: Path(model.base_path) for model in models}


def _listen(host: str, port: int, flag: str) -> socket.socket:
    """Open a listening socket. If that fails, the error suggests changing `flag`."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {_address(host, port)}: {error.strerror}. "
            f"Stop what is using it, or choose another {flag}."
        ) from error


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

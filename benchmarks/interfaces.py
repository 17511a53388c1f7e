"""Times what a publisher calls: the four signatures over gRPC and REST, start-up and a refresh.

Calls the stand-in server over loopback, one call at a time. Reads /proc, so it needs Linux.
"""

import argparse
import base64
import http.client
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

import grpc
import numpy as np

from benchmarks import workload
from benchmarks.served import add_root_flags, readers, temporary_root
from benchmarks.server_process import PROJECT, Server, memory_mb, running_server
from components.data.mind.news import LAYOUT
from pipeline.cli.command import run_command
from serving.client import Client
from serving.files import size_of
from serving.registry.model_registry import ModelRegistry

SIGNATURES = ("serving_default", "rank_with_articles", "explain", "recommend")
# Readers in a call, and candidates for each.
SIZES = ((1, 1), (1, 37), (1, 500), (1, 5_000), (8, 37), (64, 37))
FEWEST_CALLS, RUN, SENT_ARTICLES, NEW_ARTICLES = 3, 20, 10, 1_000

Inputs = dict[str, list[Any]]


def requests_of(signature: str, ids: list[str], count: int, candidates: int) -> Iterator[Inputs]:
    """For `rank_with_articles`, each reader sends up to ten of their candidates."""
    from serving.protocol import serialize_articles

    fresh = workload.articles(SENT_ARTICLES).to_dict("records")
    endless = readers(ids, candidates)
    while True:
        histories, lists = zip(*islice(endless, count), strict=True)
        inputs: Inputs = {"user": [""] * count, "history": list(map(" ".join, histories))}
        if signature == "recommend":
            inputs["category"] = [""] * count
        else:
            inputs["candidates"] = list(map(" ".join, lists))
        if signature == "rank_with_articles":
            inputs["articles"] = [
                serialize_articles(row | {"id": id_} for row, id_ in zip(fresh, own, strict=False))
                for own in lists
            ]
        yield inputs


def over_grpc(channel: grpc.Channel, model: str, signature: str, inputs: Inputs) -> list[bytes]:
    """Each reader's error."""
    from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

    from serving.protocol import predict_request, read_tensor

    reply = PredictionServiceStub(channel).Predict(predict_request(model, signature, inputs))
    return {name: read_tensor(tensor) for name, tensor in reply.outputs.items()}["error"].tolist()


def over_rest(
    connection: http.client.HTTPConnection, model: str, signature: str, inputs: Inputs
) -> list[str]:
    """Each reader's error."""
    body = json.dumps(
        {"signature_name": signature, "inputs": inputs},
        default=lambda raw: {"b64": base64.b64encode(raw).decode()},
    )
    connection.request("POST", f"/v1/models/{model}:predict", body.encode())
    return json.load(connection.getresponse())["outputs"]["error"]


def milliseconds(
    call: Callable[[Inputs], list[Any]], requests: Iterator[Inputs], seconds: float
) -> list[float]:
    taken: list[float] = []
    while len(taken) < FEWEST_CALLS or sum(taken) < 1000 * seconds:
        inputs = next(requests)
        began = time.perf_counter()
        errors = call(inputs)
        taken.append(1000 * (time.perf_counter() - began))
        if any(errors):
            raise RuntimeError(f"The server refused a reader: {errors}")
    return taken


def signature_table(server: Server, model: str, ids: list[str], seconds: float) -> Iterator[str]:
    from serving.client.connection import CHANNEL_OPTIONS

    columns = [
        f"{way} {figure}"
        for way in ("gRPC", "REST")
        for figure in ("calls", "readers/s", "p50 ms", "p99 ms")
    ]
    yield _row("Signature", "Readers", "Candidates", *columns)
    yield _row("---", *["--:"] * (2 + len(columns)))
    with (
        grpc.insecure_channel(server.grpc, CHANNEL_OPTIONS) as channel,
        closing(http.client.HTTPConnection(server.rest)) as connection,
    ):
        ways = partial(over_grpc, channel, model), partial(over_rest, connection, model)
        for signature in SIGNATURES:
            for count, candidates in SIZES:
                listed = signature != "recommend"
                if not listed and candidates != workload.CANDIDATES:
                    continue
                cells = []
                for way in ways:
                    requests = requests_of(signature, ids, count, candidates)
                    taken = milliseconds(partial(way, signature), requests, seconds)
                    figures = 1000 * count / np.mean(taken), *np.percentile(taken, [50, 99])
                    cells += [str(len(taken)), *(f"{figure:,.1f}" for figure in figures)]
                yield _row(f"`{signature}`", str(count), f"{candidates:,}" * listed, *cells)


def added_by_grpc(
    registry: ModelRegistry, server: Server, model: str, ids: list[str], runs: int
) -> str:
    """The same requests go to the export in this process, and through the client and the server.

    They take turns in runs of calls. Taking turns call by call would time two processes that
    evict each other's weights from the processor's cache.
    """
    from serving.export.session import Session

    def in_process(history: list[str], candidates: list[str]) -> None:
        inputs = {"history": [" ".join(history)], "candidates": [" ".join(candidates)]}
        session.call("serving_default", user=[""], **inputs)

    def timed(call: Callable[..., object], request: tuple[list[str], list[str]]) -> float:
        began = time.perf_counter()
        call(*request)
        return 1000 * (time.perf_counter() - began)

    here, there, endless = [], [], readers(ids)
    with Session(registry.served()[model].folder) as session, Client(server.grpc, model) as client:
        for _ in range(runs):
            run = list(islice(endless, RUN))
            here += [timed(in_process, request) for request in run]
            there += [timed(client.rank, request) for request in run]
    added = np.median(np.subtract(there, here))
    return (
        f"gRPC adds {added:.2f} ms at the median of {len(here)} calls: "
        f"{np.median(there):.2f} ms through the client, {np.median(here):.2f} ms in process."
    )


def refresh(registry: ModelRegistry, held: int) -> str:
    """The whole command, as it is typed."""
    news = workload.articles(NEW_ARTICLES, first=10**9).assign(url="")[list(LAYOUT)]
    path = registry.root / "today.tsv"
    path.write_text("".join("\t".join(row) + "\n" for row in news.to_numpy()))
    command = ["-m", "pipeline.release", "refresh", f"--root={registry.root}", f"--news={path}"]
    began, peak = time.perf_counter(), 0.0
    with subprocess.Popen([sys.executable, *command], cwd=PROJECT, stdout=sys.stderr) as process:
        while process.poll() is None:
            peak = max(peak, memory_mb(process.pid, "VmHWM"))
            time.sleep(0.05)
    if process.returncode:
        raise RuntimeError("The refresh failed.")
    return (
        f"A refresh of {NEW_ARTICLES:,} new articles into {held:,} takes "
        f"{time.perf_counter() - began:.1f} s, and at most {peak:,.0f} MB."
    )


def measure(registry: ModelRegistry, flags: argparse.Namespace) -> Iterator[str]:
    ids = registry.read().catalog.served(int(time.time()))["id"].tolist()
    version = registry.served()[flags.model].folder
    size = size_of(version) / 1e6
    yield f"{flags.model}, {len(ids):,} articles, {size:,.0f} MB on disk\n"
    began = time.perf_counter()
    names = f"--model_name={flags.model}", f"--model_base_path={version.parent}"
    with running_server(registry.root / "server.log", *names) as server:
        assert server.process
        started, at_start = time.perf_counter() - began, memory_mb(server.process.pid, "VmHWM")
        added = added_by_grpc(registry, server, flags.model, ids, runs=int(20 * flags.seconds) + 1)
        yield from signature_table(server, flags.model, ids, flags.seconds)
        yield (
            f"\nThe server starts in {started:.1f} s and {at_start:,.0f} MB, and peaks at "
            f"{memory_mb(server.process.pid, 'VmHWM'):,.0f} MB."
        )
    yield added
    yield refresh(registry, len(ids))


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.interfaces", description=__doc__)
    add_root_flags(parser, workload.CATALOG)
    parser.add_argument("--seconds", type=float, default=1, help="for each figure (default: 1)")
    flags = parser.parse_args()
    output = sys.stdout
    with temporary_root(flags) as registry:
        for line in measure(registry, flags):
            print(line, file=output, flush=True)


if __name__ == "__main__":
    run_command(main)

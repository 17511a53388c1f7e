"""Sends the costliest requests to a stand-in on loopback, eight at once, with small calls between.

It fails if the server's memory passes 3 GiB, or a small call or a legal request fails.
"""

import argparse
import json
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from typing import Any, NamedTuple

import grpc
import requests

from benchmarks.served import add_root_flags, temporary_root
from benchmarks.server_process import Server, memory_mb, running_server
from serving import settings as limits
from serving.client import Client

AT_ONCE = 8
MEMORY_LIMIT_MB = 3 * 2**30 / 1e6
INPUTS = {
    "serving_default": ("user", "history", "candidates"),
    "explain": ("user", "history", "candidates"),
    "rank_with_articles": ("user", "history", "candidates", "articles"),
    "recommend": ("user", "history", "category"),
}


class Case(NamedTuple):
    name: str
    signature: str
    readers: list[dict[str, Any]]
    legal: bool = True
    over_rest: bool = False


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.worst_requests", description=__doc__)
    add_root_flags(parser, articles=5_000)
    parser.add_argument(
        "--seconds", type=float, default=30, help="until a large call gives up (default: 30)"
    )
    flags = parser.parse_args()
    with temporary_root(flags) as registry:
        path = registry.versions(flags.model).folder
        options = f"--model_name={flags.model}", f"--model_base_path={path}"
        with running_server(registry.root / "log", *options) as server:
            rows = list(_measure_all(server, flags.model, flags.seconds))
    print("| Request | Outcomes | Seconds | Peak MB so far | Small calls | p50 ms | Slowest ms |")
    print("|---|---|--:|--:|--:|--:|--:|", *rows, sep="\n")


def _measure_all(server: Server, model: str, seconds: float) -> Iterator[str]:
    """A table row for the idle server, and one for each case."""
    assert server.process
    yield f"| None | | | {memory_mb(server.process.pid, 'VmHWM'):,.0f} | | | |"
    with Client(server.grpc, model) as client, ThreadPoolExecutor(AT_ONCE) as threads:
        ids = [pick.id for pick in client.recommend([])]
        for case in _cases(ids):
            send = (_rest_sender if case.over_rest else _grpc_sender)(server, model, case, seconds)
            start, latencies = time.monotonic(), []
            calls = [threads.submit(send) for _ in range(AT_ONCE)]
            while not latencies or not all(call.done() for call in calls):
                before = time.monotonic()
                client.rank(ids * 3, ids * 4)
                latencies.append(1000 * (time.monotonic() - before))
                time.sleep(0.1)
            outcomes = Counter(call.result() for call in calls)
            peak = memory_mb(server.process.pid, "VmHWM")
            row = (
                f"| {case.name} | {', '.join(f'{n} {name}' for name, n in outcomes.items())} "
                f"| {time.monotonic() - start:.1f} | {peak:,.0f} | {len(latencies)} "
                f"| {statistics.median(latencies):,.0f} | {max(latencies):,.0f} |"
            )
            if peak > MEMORY_LIMIT_MB or ("refused" if case.legal else "answered") in outcomes:
                raise SystemExit(f"Failed: {row}")
            yield row


def _cases(ids: list[str]) -> Iterator[Case]:
    """Requests that reach several limits at once, and then some that are over one."""
    from serving.protocol import serialize_articles
    from serving.server.large_calls import SMALL_CALL_CANDIDATES

    def listed(count: int) -> str:
        return " ".join(islice(cycle(ids), count))

    def sending(count: int, title: str) -> dict[str, Any]:
        names = [f"new{number}" for number in range(count)]
        articles = serialize_articles({"id": name, "title": title} for name in names)
        return {"history": listed(50), "candidates": " ".join(names), "articles": articles}

    everyone = limits.MAX_READERS
    usual = {
        "history": listed(limits.MAX_TOTAL_HISTORY // everyone),
        "candidates": listed(limits.MAX_TOTAL_CANDIDATES // everyone),
    }
    narrow = {"history": listed(50), "candidates": listed(1)}
    wide = {"history": listed(limits.MAX_HISTORY), "candidates": listed(limits.MAX_CANDIDATES)}
    wides = [wide] * (limits.MAX_TOTAL_CANDIDATES // limits.MAX_CANDIDATES)
    widest_reply = wides + [narrow] * (everyone - len(wides))
    senders = limits.MAX_TOTAL_ARTICLES // limits.MAX_ARTICLES
    title_bytes = limits.MAX_TOTAL_ARTICLE_BYTES // (senders * limits.MAX_ARTICLES) - 20
    most_articles = [sending(limits.MAX_ARTICLES, "a " * (title_bytes // 2))] * senders
    # U+FDFA has three bytes, and folds to 18 characters.
    longest = "\ufdfa" * (limits.MAX_TEXT_BYTES // 3)
    most_text = [sending(limits.MAX_TOTAL_ARTICLE_BYTES // limits.MAX_TEXT_BYTES - 1, longest)]

    yield Case("rank, most readers", "serving_default", [usual] * everyone)
    yield Case("rank, widest reply", "serving_default", widest_reply)
    yield Case("the same over REST", "serving_default", widest_reply, over_rest=True)
    yield Case("explain, largest reply", "explain", wides)
    yield Case("the same over REST", "explain", wides, over_rest=True)
    yield Case("recommend, most readers", "recommend", [usual] * everyone)
    yield Case("most sent articles", "rank_with_articles", most_articles)
    yield Case("most sent text", "rank_with_articles", most_text)
    yield Case(
        "largest unqueued call", "rank_with_articles", [sending(SMALL_CALL_CANDIDATES, "a " * 5)]
    )

    short_ids = {"history": "a " * limits.MAX_HISTORY, "candidates": "a " * limits.MAX_CANDIDATES}
    yield Case("all readers at their limits", "serving_default", [short_ids] * everyone, False)
    yield Case("explain, padded", "explain", [wide] + [narrow] * (everyone - 1), False)
    yield Case("a title of 15 MB", "rank_with_articles", [sending(1, "a " * 7_500_000)], False)


def _inputs(case: Case) -> dict[str, list[Any]]:
    return {name: [each.get(name, "") for each in case.readers] for name in INPUTS[case.signature]}


def _grpc_sender(server: Server, model: str, case: Case, seconds: float) -> Callable[[], str]:
    from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

    from serving.client.connection import CHANNEL_OPTIONS
    from serving.protocol import predict_request

    request = predict_request(model, case.signature, _inputs(case))

    def send() -> str:
        with grpc.insecure_channel(server.grpc, CHANNEL_OPTIONS) as channel:
            try:
                reply = PredictionServiceStub(channel).Predict(request, timeout=seconds)
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.DEADLINE_EXCEEDED:
                    raise
                return "gave up"
        return "refused" if any(reply.outputs["error"].string_val) else "answered"

    return send


def _rest_sender(server: Server, model: str, case: Case, seconds: float) -> Callable[[], str]:
    body = json.dumps({"signature_name": case.signature, "inputs": _inputs(case)})
    # Parsing the whole reply would hold up this process's small calls.
    no_errors = b'"error": ' + json.dumps([""] * len(case.readers)).encode()

    def send() -> str:
        url = f"http://{server.rest}/v1/models/{model}:predict"
        try:
            reply = requests.post(url, body, timeout=seconds)
        except requests.Timeout:
            return "gave up"
        reply.raise_for_status()
        return "answered" if no_errors in reply.content else "refused"

    return send


if __name__ == "__main__":
    main()

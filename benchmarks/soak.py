"""Eight clients call the stand-in server while versions are published and a broken one appears.

Works in a temporary folder, over loopback. Reads /proc, so it needs Linux.
Exits with 1 if a request failed, or if memory or disk grew.
"""

import argparse
import json
import math
import multiprocessing
import os
import random
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.served import add_root_flags, readers, temporary_root
from benchmarks.server_process import Server, memory_mb, running_server
from models.runtime import start_tensorflow
from pipeline.cli.command import run_command
from serving.client import Client, ServingError
from serving.files import size_of
from serving.registry import changes
from serving.registry.model_registry import Change, ModelRegistry, NewWeights, State

CLIENTS = 8
ALLOWED_GROWTH = 0.05
LOAD_SECONDS = 300


def call_until(stop: Path, address: str, model: str, ids: list[str], rate: float) -> dict[str, Any]:
    """Runs in a process of its own, so that publishing does not hold up the clients."""
    start_tensorflow()

    def call(seed: int) -> tuple[list[float], Counter[str]]:
        requests, seconds, failures = readers(ids, seed=seed), [], Counter[str]()
        pause = random.Random(seed).expovariate
        with Client(address, model) as client:
            while not stop.exists():
                history, candidates = next(requests)
                began = time.perf_counter()
                try:
                    if not all(ranked.known for ranked in client.rank(history, candidates)):
                        failures["a candidate was unknown"] += 1
                except ServingError as error:
                    failures[str(error)] += 1
                seconds.append(time.perf_counter() - began)
                time.sleep(max(0, pause(rate / CLIENTS) - seconds[-1]))
        return seconds, failures

    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as threads:
        each_seconds, each_failures = zip(*threads.map(call, range(CLIENTS)), strict=True)
    milliseconds = 1000 * np.concatenate(each_seconds)
    return {
        "requests": len(milliseconds),
        "failures": dict(sum(each_failures, Counter())),
        "requests_per_second": len(milliseconds) / (time.perf_counter() - began),
        "p50_ms": np.percentile(milliseconds, 50),
        "p99_ms": np.percentile(milliseconds, 99),
    }


class Soak:
    def __init__(self, registry: ModelRegistry, model: str, server: Server, log: Path) -> None:
        self.registry, self.model, self.server, self.log = registry, model, server, log
        assert server.process
        self.pid = server.process.pid
        self.articles = registry.read().catalog.served(int(time.time()))
        self.ids = self.articles["id"].tolist()
        self.megabytes: dict[str, list[float]] = {"memory": [], "disk": []}

    def under_load(
        self, clients: ProcessPoolExecutor, rate: float, work: Callable[[], None]
    ) -> dict[str, Any]:
        stop = self.registry.root / "stop"
        stop.unlink(missing_ok=True)
        cpu_before = self._cpu_seconds()
        calling = clients.submit(call_until, stop, self.server.grpc, self.model, self.ids, rate)
        try:
            work()
        finally:
            stop.touch()
        figures = calling.result()
        cpu_seconds = (self._cpu_seconds() - cpu_before) / figures["requests"]
        return figures | {"cores_for_200_per_second": 200 * cpu_seconds}

    def publish(self, versions: int, refresh_every: int) -> None:
        """Waits for the server to take up each version, so that it loads every one."""
        for count in range(1, versions + 1):
            if count == (versions + 1) // 2:
                self._break_a_version()
            if count % refresh_every == 0:
                edited = self.articles[["id"]].head(10).assign(title=f"Story in edition {count}")
                changes.refresh(self.registry, edited)
            else:
                self.registry.apply(self._copy)
            number = self.registry.served()[self.model].number
            self._wait_for(f"Serving {self.model} version {number}\n")
            self.megabytes["memory"].append(memory_mb(self.pid, "VmRSS"))
            self.megabytes["disk"].append(size_of(self.registry.root) / 1e6)
            print(", ".join(f"{name} {mb[-1]:,.0f} MB" for name, mb in self.megabytes.items()))

    def _copy(self, state: State) -> Change:
        _, folder, release = state.served[self.model]
        return Change(state.catalog, "copy", {self.model: NewWeights(folder, release)})

    def _break_a_version(self) -> None:
        number, folder, _ = self.registry.served()[self.model]
        broken = folder.with_name(str(number + 1))
        broken.mkdir()
        (broken / "saved_model.pb").write_bytes((folder / "saved_model.pb").read_bytes()[:1000])
        self._wait_for(f"Passing over {broken}")

    def _wait_for(self, line: str) -> None:
        deadline = time.monotonic() + LOAD_SECONDS
        while line not in self.log.read_text():
            if time.monotonic() > deadline:
                raise TimeoutError(f"The server never said {line!r}:\n{self.log.read_text()}")
            time.sleep(0.05)

    def _cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def soak(registry: ModelRegistry, flags: argparse.Namespace) -> dict[str, Any]:
    log, base = registry.root / "server.log", registry.versions(flags.model).folder
    server_flags = [f"--model_name={flags.model}", f"--model_base_path={base}"]
    with (
        running_server(log, *server_flags, "--file_system_poll_wait_seconds=0.2") as server,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as clients,
    ):
        run = Soak(registry, flags.model, server, log)
        clients.submit(start_tensorflow).result()
        publish = partial(run.publish, flags.versions, flags.refresh_every)
        figures: dict[str, Any] = {
            "model": flags.model,
            "articles": len(run.ids),
            "versions": flags.versions,
            "steady": run.under_load(clients, math.inf, partial(time.sleep, flags.seconds)),
            "publishing": run.under_load(clients, flags.rate, publish),
        }
    for name, sizes in run.megabytes.items():
        # The first quarter fills the allocator's pools, and the versions that pruning keeps.
        _, early, _, late = np.array_split(sizes, 4)
        figures[f"{name}_mb"] = {"early": median(early), "late": median(late), "most": max(sizes)}
    del figures["publishing"]["cores_for_200_per_second"]  # mostly the cost of loading
    return figures


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    add_root_flags(parser, articles=5_000)
    flag = parser.add_argument
    flag("--versions", type=int, default=100, help="at least 8 (default: %(default)s)")
    flag(
        "--refresh-every", type=int, default=10, help="the other versions are copies (default: 10)"
    )
    flag("--seconds", type=float, default=30, help="of full load before publishing (default: 30)")
    # At full load on a small machine, a version would wait minutes for a core to load on.
    flag("--rate", type=float, default=40, help="requests a second while publishing (default: 40)")
    flag("--rank-only", action="store_true", help="without --root: one signature, to load faster")
    flags = parser.parse_args()
    if flags.versions < 8 or min(flags.refresh_every, flags.seconds, flags.rate) < 1:
        parser.error("give at least 8 versions, and at least 1 for the other numbers")
    with temporary_root(flags, recommends=not flags.rank_only) as registry:
        figures = soak(registry, flags)
    print(json.dumps(figures, indent=2))
    sizes = figures["memory_mb"], figures["disk_mb"]
    grew = any(size["late"] > size["early"] * (1 + ALLOWED_GROWTH) for size in sizes)
    return int(bool(grew or figures["steady"]["failures"] or figures["publishing"]["failures"]))


if __name__ == "__main__":
    run_command(main)

"""Times the data steps, and their peak memory, on generated logs of MIND's shape."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from components.data_settings import MIND_SHAPE, BeamOptions, DemoSettings
from models.runtime import start_tensorflow


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.data_steps", description=__doc__)
    parser.add_argument("--impressions", type=int, default=230_000)
    parser.add_argument("--articles", type=int, default=65_000)
    parser.add_argument("--logs", type=Path, help="keep the logs here, or reuse those that are")
    parser.add_argument("--runner", default="DirectRunner")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        logs = arguments.logs or Path(scratch) / "logs"
        if not logs.exists():
            size = {"impressions": arguments.impressions, "articles": arguments.articles}
            # In another process, so that its memory is not counted.
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(_generate, (logs, DemoSettings(**size, **MIND_SHAPE)))
        _measure(logs, Path(scratch), BeamOptions(runner=arguments.runner, flags=tuple(flags)))


def _generate(logs: Path, settings: DemoSettings) -> None:
    from components.demo import generate

    generate(logs, settings)


def _measure(logs: Path, root: Path, beam: BeamOptions) -> None:
    started = last = time.perf_counter()

    def report(name: str, since: float) -> float:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{name:<18}{time.perf_counter() - since:8.1f} s{peak:8.2f} GiB peak", flush=True)
        return time.perf_counter()

    def step(name: str, component: Callable[..., None], **inputs: Any) -> Path:
        nonlocal last
        (out := root / name).mkdir()
        component(**inputs, beam=beam, out=out)
        last = report(name, last)
        return out

    start_tensorflow()
    from components.example_gen import example_gen
    from components.statistics_gen import statistics_gen
    from components.transform import transform

    last = report("Imports", last)
    names = ("train", "dev", "test")
    splits = {name: step(f"ExampleGen {name}", example_gen, source=logs / name) for name in names}
    step("StatisticsGen", statistics_gen, splits=splits)
    step("Transform", transform, train=splits["train"], validation_share=0.1)
    report("Total", started)


if __name__ == "__main__":
    main()

"""Times the data steps, and their peak memory, on generated logs of MIND's shape.

Beam's flags pass through. CPU time and memory are this process's, and leave out any worker
processes. Runners that write the same bytes print the same digest.
"""

import argparse
import hashlib
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.generated_logs import SPLITS, add_log_flags, logs_for, peak_gib
from components.support.settings import BeamOptions
from models.runtime import start_tensorflow


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.data_steps", description=__doc__)
    add_log_flags(parser)
    parser.add_argument("--runner", default="DirectRunner")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        logs, root = logs_for(arguments, Path(scratch)), Path(scratch) / "artifacts"
        with _timed("Total"):
            _run_steps(logs, root, BeamOptions(runner=arguments.runner, flags=tuple(flags)))
        _describe_output(root)


def _run_steps(logs: Path, root: Path, beam: BeamOptions) -> None:
    def step(name: str, component: Callable[..., None], **inputs: Any) -> Path:
        (out := root / name).mkdir(parents=True)
        with _timed(name):
            component(**inputs, beam=beam, out=out)
        return out

    with _timed("Imports"):
        start_tensorflow()
        import models.features.tokenizer  # noqa: F401 - or StatisticsGen's time would include this
        from components.example_gen import example_gen
        from components.statistics_gen.step import statistics_gen
        from components.support.beam import check_flags
        from components.transform import transform

    check_flags(beam)
    splits = {name: step(f"ExampleGen {name}", example_gen, source=logs / name) for name in SPLITS}
    step("StatisticsGen", statistics_gen, splits=splits)
    step("Transform", transform, train=splits["train"], validation_share=0.1)


@contextmanager
def _timed(name: str) -> Iterator[None]:
    wall, processor = time.perf_counter(), time.process_time()
    yield
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    print(f"{name:<18}{wall:7.1f} s{processor:7.1f} s CPU{peak_gib():6.2f} GiB peak", flush=True)


def _describe_output(root: Path) -> None:
    digest, size = hashlib.sha256(), 0
    for path in sorted(path for path in root.rglob("*") if path.is_file()):
        digest.update(data := path.read_bytes())
        size += len(data)
    print(f"Wrote {size / 1e9:.2f} GB, with digest {digest.hexdigest()[:12]}")


if __name__ == "__main__":
    main()

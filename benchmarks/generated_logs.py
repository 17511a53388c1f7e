"""Generates logs of MIND's shape for the full-size benchmarks, and reads peak memory."""

import argparse
import multiprocessing
import resource
from pathlib import Path

from components.data.settings import MIND_SHAPE, DemoSettings

SPLITS = ("train", "dev", "test")
_MAX_GENERATED_IMPRESSIONS = 250_000


def add_log_flags(parser: argparse.ArgumentParser) -> None:
    """The defaults are the size of MIND's small edition."""
    parser.add_argument("--impressions", type=int, default=230_000)
    parser.add_argument("--articles", type=int, default=65_000)
    parser.add_argument("--logs", type=Path, help="keep the logs here, or reuse those that are")


def logs_for(arguments: argparse.Namespace, scratch: Path) -> Path:
    """The folder of the logs that the flags ask for, generated unless it exists."""
    logs = arguments.logs or scratch / "logs"
    if not logs.exists():
        # In another process, so that its memory is not counted.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(_generate, (logs, arguments.impressions, arguments.articles))
    return logs.absolute()


def peak_gib() -> float:
    """The most memory that this process has had resident, on Linux."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _generate(logs: Path, impressions: int, articles: int) -> None:
    """Write the logs. For speed, a long log is copies of a shorter one, each with new readers."""
    from components.data.demo import generate

    copies = -(-impressions // _MAX_GENERATED_IMPRESSIONS)
    generate(logs, DemoSettings(impressions=impressions // copies, articles=articles, **MIND_SHAPE))
    for path in logs.glob("*/behaviors.tsv"):
        rows = path.read_bytes().splitlines(keepends=True)
        with path.open("ab") as file:
            for copy in range(1, copies):
                # The suffixes keep impression ids and user ids apart from those of other copies.
                file.writelines(row.replace(b"\t", b"c%d\t" % copy, 2) for row in rows)

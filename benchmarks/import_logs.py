"""Times `pipeline.import_logs`, and its peak memory, on generated CSV files."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.newsroom import newsroom
from pipeline import import_logs
from serving.files import size_of

_EVENTS_FOR_EACH_READER = 25
_DAYS = 30
# A longer log is made of copies of this many events, each with readers and times of its own.
_EVENTS_IN_A_COPY = 1_000_000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.import_logs", description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--articles", type=int, default=30_000)
    parser.add_argument("--shown", type=int, default=0, help="in an impression; 0: clicks only")
    parser.add_argument("--tables", type=Path, help="keep the tables here, or reuse those that are")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        tables, out = arguments.tables or Path(scratch) / "tables", Path(scratch) / "out"
        if not tables.exists():
            # In another process, so that its memory is not counted.
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(
                    generate, (tables, arguments.events, arguments.articles, arguments.shown)
                )
        started, cpu_started = time.perf_counter(), time.process_time()
        import_logs.main(
            [f"--events={tables}/events.csv", f"--articles={tables}/articles.csv", f"--out={out}"]
        )
        seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{seconds:.0f} s, {cpu_seconds:.0f} CPU seconds, {peak:.1f} GiB peak, "
            f"{size_of(out) / 2**30:.1f} GiB written"
        )


def generate(folder: Path, events: int, articles: int, shown: int) -> None:
    copies = -(-events // _EVENTS_IN_A_COPY)
    clicks = events // copies // max(shown, 1)
    log, table = newsroom(clicks, clicks // _EVENTS_FOR_EACH_READER, articles, _DAYS, 0.7, shown)
    folder.mkdir(parents=True)
    pyarrow.csv.write_csv(pa.Table.from_pandas(table), folder / "articles.csv")
    # Arrow writes a time without a zone many times faster.
    times = log["timestamp"].dt.tz_localize(None)
    with (folder / "events.csv").open("wb") as file:
        for copy in range(copies):
            part = log.assign(
                user_id=f"{copy:03}" + log["user_id"],
                timestamp=times + pd.Timedelta(milliseconds=copy * 997),
            )
            if shown:
                part["impression_id"] += copy * clicks
            options = pyarrow.csv.WriteOptions(include_header=copy == 0)
            pyarrow.csv.write_csv(pa.Table.from_pandas(part), file, options)


if __name__ == "__main__":
    main()

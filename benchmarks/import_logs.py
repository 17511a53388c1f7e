"""Times `pipeline.import_logs`, and its peak memory, on generated CSV files."""

import argparse
import multiprocessing
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from benchmarks.generated_logs import peak_gib
from benchmarks.newsroom import newsroom
from pipeline import import_logs
from serving.files import size_of

_EVENTS_FOR_EACH_READER = 25
_DAYS = 30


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
        started = time.perf_counter()
        import_logs.main(
            [f"--events={tables}/events.csv", f"--articles={tables}/articles.csv", f"--out={out}"]
        )
        seconds = time.perf_counter() - started
        written = size_of(out) / 2**30
        print(f"{seconds:.0f} s, {peak_gib():.1f} GiB peak, {written:.1f} GiB written")


def generate(folder: Path, events: int, articles: int, shown: int) -> None:
    clicks = events // max(shown, 1)
    tables = newsroom(clicks, clicks // _EVENTS_FOR_EACH_READER, articles, _DAYS, 0.7, shown)
    folder.mkdir(parents=True)
    for name, table in zip(("events", "articles"), tables, strict=True):
        pyarrow.csv.write_csv(pa.Table.from_pandas(table), folder / f"{name}.csv")


if __name__ == "__main__":
    main()

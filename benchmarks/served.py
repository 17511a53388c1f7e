"""What the serving benchmarks work on: a temporary root with one published model, and readers."""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import pandas as pd

from benchmarks import workload
from components.pusher.release import changes
from components.pusher.release.catalog_state import Catalog, digest_of
from components.pusher.release.shelf import Shelf
from components.pusher.release.versions import Release, Weights
from models.runtime import start_tensorflow
from models.settings import HISTORY_LENGTH
from serving.settings import ServingSettings


def add_root_flags(parser: argparse.ArgumentParser, articles: int) -> None:
    flag = parser.add_argument
    flag("--model", default="sfi", help="default: %(default)s")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--root", type=Path, help="a finished run, which is copied and not changed")
    source(
        "--articles",
        type=int,
        default=articles,
        help="without --root, an untrained model on so many generated ones (default: %(default)s)",
    )


@contextmanager
def temporary_root(flags: argparse.Namespace, recommends: bool = True) -> Iterator[Shelf]:
    """While it is open, what the release commands print goes to standard error."""
    start_tensorflow()
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        shelf = Shelf(Path(folder))
        if flags.root:
            _copy(Shelf(flags.root), shelf, flags.model)
        else:
            publish_generated(shelf, flags.model, flags.articles, recommends)
        yield shelf


def publish_generated(shelf: Shelf, model: str, count: int, recommends: bool = True) -> None:
    articles, now = workload.articles(count), int(time.time())
    last_news = pd.Series(now, articles.index, "Int64").where(articles["current"])
    logs = articles.assign(last_news=last_news, published=pd.Series(dtype="Int64"))
    weights = Weights(training="untrained", export="untrained", demo=True)
    release = Release(weights=weights, catalog=digest_of(articles), reason="benchmark")
    with shelf.locked():
        shelf.set_catalog(Catalog.from_logs(logs, ServingSettings(), True, now))
        shelf.versions(model).add(
            release, lambda to: workload.export_model(to, model, articles, recommends)
        )


def readers(
    ids: list[str], candidates: int = workload.CANDIDATES, seed: int = 0
) -> Iterator[tuple[list[str], list[str]]]:
    """Histories of 0 to 50 clicks, each with its candidates, without end."""
    chance = random.Random(seed)
    while True:
        clicks = chance.randint(0, HISTORY_LENGTH)
        yield chance.choices(ids, k=clicks), chance.choices(ids, k=candidates)


def _copy(original: Shelf, shelf: Shelf, model: str) -> None:
    with changes.opened(original, model) as catalog, shelf.locked():
        version = original.served()[model].folder
        shutil.copytree(version, shelf.versions(model).folder / version.name)
        shelf.set_catalog(catalog)

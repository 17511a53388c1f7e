"""One run, from start to end: the graph's steps in order, and what happens when one fails."""

import json
import shutil
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from components.data_settings import BeamOptions
from components.progress import console
from components.pusher import pusher
from components.release.shelf import Shelf
from components.report.runs import Run
from models.errors import InputError
from pipeline.command import is_full_disk
from pipeline.config import Config
from pipeline.graph import Graph, Prepared
from pipeline.store import MANIFEST, Store, report, running
from serving.terminal import printable


@dataclass
class Failures:
    """What went wrong with single models, by label. The run goes on without them."""

    messages: dict[str, str] = field(default_factory=dict)
    exit_code: int = 0

    @contextmanager
    def noted(self, label: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._add(label, str(error))
            self.exit_code = self.exit_code or 2
        except Exception as error:
            if is_full_disk(error):
                raise
            traceback.print_exc()
            self._add(label, f"{type(error).__name__}: {error}")
            self.exit_code = 1

    def _add(self, label: str, message: str) -> None:
        self.messages[label] = printable(message)
        report("failed", f"{label}: {self.messages[label].splitlines()[0]}")


def run_job(config: Config, beam: BeamOptions) -> Failures:
    store = Store(config.settings.root)
    graph, failures = Graph(config, beam, store), Failures()
    results = store.root / "results"
    if any(results.glob("*")) and not (results / "metrics.json").exists():
        raise InputError(
            f"A run would replace {results}, which no run wrote. Move it, or set another `root`."
        )
    with store.writing():
        started = time.time()
        data = graph.prepare()
        for warning in json.loads((data.statistics / "statistics.json").read_text())["warnings"]:
            console.print(f"Warning: {printable(warning)}", style="yellow")
        retriever = graph.retriever(data) if config.settings.publish else None
        runs, recall = _run_models(graph, data, retriever, failures)
        if config.settings.publish:
            _catch_up(Shelf(store.root), failures)
        swap_results(graph.report(data, runs, recall), store.root)
        if not failures.messages:
            store.note_complete_run(started)
    return failures


def _run_models(
    graph: Graph, data: Prepared, retriever: Path | None, failures: Failures
) -> tuple[list[Run], Path | None]:
    config, store = graph.config, graph.store
    runs, recall = [], None
    exports = {pair: graph.exporter(data, *pair, retriever) for pair in config.trainings}
    # Two entries with the same settings share their artifacts.
    served = {store.place(exports[pair]) for pair in exports if config.is_served(*pair)}
    for (name, seed), export in exports.items():
        label, run = graph.label(name, seed), None
        with failures.noted(label):
            run = graph.measure(data, name, seed, export)
            recall = graph.recall(data, name, seed, export) or recall
            if config.is_served(name, seed):
                with running(f"Pusher {name}"):
                    pusher(
                        name=name,
                        export=store.place(export),
                        trained=store.place(graph.trainer(data, name, seed)),
                        transformed=data.transformed,
                        splits=list(data.splits.values()),
                        demo=config.is_demo,
                        serving=config.settings.serving,
                        settings=config.settings.push,
                        root=store.root,
                    )
        runs.append(run or replace(graph.run_of(name, seed), failure=failures.messages[label]))
        if store.place(export) not in served:
            store.remove(store.place(export))
    return runs, recall


def _catch_up(shelf: Shelf, failures: Failures) -> None:
    with failures.noted("Updating the served catalog"), shelf.locked():
        if catalog := shelf.catalog():
            shelf.catch_up(catalog)


def swap_results(report_folder: Path, root: Path) -> None:
    """`root/results` is only ever renamed whole, so it never mixes two runs."""
    results, new, old = root / "results", root / ".results.new", root / ".results.old"
    for leftover in (new, old):
        shutil.rmtree(leftover, ignore_errors=True)
    shutil.copytree(report_folder, new, ignore=shutil.ignore_patterns(MANIFEST))
    if results.exists():
        results.rename(old)
    new.rename(results)
    shutil.rmtree(old, ignore_errors=True)

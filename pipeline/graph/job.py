"""Runs the graph's steps in order, and goes on when a model fails."""

import json
import time
from dataclasses import replace

from components.pusher.step import pusher
from components.reporter.runs import Run
from components.support.progress import running
from components.support.settings import BeamOptions
from pipeline.cli.failures import Failures
from pipeline.config.settings import Config
from pipeline.graph.lineage import training_inputs, trainings_like
from pipeline.graph.results import check_results, swap_results
from pipeline.graph.steps import Step
from pipeline.graph.store import Store
from pipeline.graph.wiring import Graph, Prepared
from pipeline.graph.worker import barrier
from serving.registry.versions import Weights
from serving.terminal import console, printable


def run_job(config: Config, beam: BeamOptions) -> Failures:
    """Prepare the data, train and publish each model, and write `results/`."""
    store = Store(config.settings.root)
    graph, failures = Graph(config, beam, store), Failures()
    check_results(store.root)
    with store.writing():
        started = time.time()
        store.clear_after_erasure(graph.erasures.digest)
        data = graph.prepare()
        barrier()
        for warning in json.loads((data.statistics / "statistics.json").read_text())["warnings"]:
            console.print(f"Warning: {printable(warning)}", style="yellow")
        if config.settings.publish:
            store.build(graph.retriever(data))
        runs = _run_models(graph, data, failures)
        swap_results(graph.report(data, runs), store.root, config.describe())
        if not failures.messages:
            store.note_complete_run(started)
    barrier()
    return failures


def _run_models(graph: Graph, data: Prepared, failures: Failures) -> list[Run]:
    """Train, evaluate and publish each model."""
    config, store = graph.config, graph.store
    runs = []
    exports = {pair: graph.exporter(data, *pair) for pair in config.trainings}
    # Two entries with the same settings share their artifacts.
    served = {store.folder_of(exports[pair]) for pair in exports if config.is_served(*pair)}
    for (name, seed), export in exports.items():
        label, run = graph.label(name, seed), graph.run_of(name, seed)
        barrier(train=not store.has(graph.trainer(data, name, seed)))
        with failures.noted(label):
            run = graph.train_and_evaluate(data, name, seed, export)
        if label in failures.messages:
            run = replace(run, failure=failures.messages[label])
        else:
            # If one of these fails, the model's metrics are still reported.
            with failures.noted(f"Inspector {label}"):
                run = replace(run, inspection=graph.inspect(data, name, seed))
            with failures.noted(f"ListEvaluator {label}"):
                run = replace(run, lists=graph.evaluate_lists(data, name, seed, export))
            if config.is_served(name, seed):
                with failures.noted(f"Pusher {name}"), running(f"Pusher {name}"):
                    _push(graph, data, name, seed, export)
        runs.append(run)
        if store.folder_of(export) not in served:
            store.remove(store.folder_of(export))
    return runs


def _push(graph: Graph, data: Prepared, name: str, seed: int, export: Step) -> None:
    """Run the Pusher for one trained model. Unlike the other steps, it is never cached."""
    live = graph.live_trainer(data, name, seed)
    training = live or graph.trainer(data, name, seed)
    trained, exported = map(graph.store.folder_of, (training, export))
    weights = Weights(
        training=trained.name,
        export=exported.name,
        inputs=training_inputs(trained),
        events=graph.recent_events(data).relative_to(graph.store.root).as_posix(),
        signal_delay=graph.settings.signals.delay,
        demo=graph.config.is_demo,
        refit=graph.config.models[name].spec.train.refit,
    )
    pusher(
        name=name,
        export=exported,
        weights=weights,
        aliases=trainings_like(trained),
        transformed=data.transformed,
        splits=list(data.splits.values()),
        events=graph.store.build(graph.events(data, "train")) if live else None,
        serving=graph.settings.serving,
        settings=graph.settings.push,
        root=graph.store.root,
    )

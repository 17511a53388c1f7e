"""Times every model's scoring, bulk prediction and training on generated logs of MIND's shape.

Each model runs in a process of its own, so that its peak memory is its own. A model is a name, or
a name with settings, as in `sfi:selected=25`. Prints Markdown.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import yaml

from benchmarks import workload
from benchmarks.generated_logs import peak_gib
from benchmarks.timing import yardstick_rate
from components.data.text.settings import TextSettings
from components.support.settings import BeamOptions
from models.architectures import BUILT_IN
from models.fitting.settings import ModelSpec, TrainSettings
from models.runtime import start_tensorflow
from serving.settings import THREADS_AN_OP

PATHS = ("score", "bulk", "train")
OTHER_SIZES = ("sfi:selected=10", "sfi:selected=25", "sfi:selected=50")
# FIM's training would take the yardstick more memory than most machines have.
YARDSTICK_JOBS = {"fim-score"} | {
    f"{m}-{p}" for m in ("sfi", "caum", "nrms") for p in ("score", "train")
}
# A round has one reader for each length of history.
CALLS_IN_A_ROUND = 51


def prepare(folder: Path, flags: argparse.Namespace) -> None:
    """Run the data steps, once for all models."""
    start_tensorflow()
    from components.example_gen import example_gen
    from components.text_embedder import text_embedder
    from components.transform import transform

    workload.write_logs(folder / "logs", flags.impressions, catalog_for(flags))
    train, transformed, text = (
        _make_folder(folder / name) for name in ("train", "transformed", "text")
    )
    example_gen(source=folder / "logs", beam=BeamOptions(), out=train)
    transform(train=train, validation_share=0.1, beam=BeamOptions(), out=transformed)
    text_embedder(transformed=transformed, settings=TextSettings(pretrained="none"), out=text)


def measure(model: str, folder: Path, flags: argparse.Namespace) -> dict[str, float]:
    """One model's row of the table."""
    start_tensorflow()
    name, *pairs = model.split(":")
    settings = {key: yaml.safe_load(value) for key, value in (pair.split("=") for pair in pairs)}
    figures = {}
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        model_folder = Path(scratch)
        if {"score", "bulk"} & set(flags.paths):
            workload.export_model(
                model_folder / "model", name, catalog_for(flags), False, **settings
            )
        if "score" in flags.paths:
            figures |= scoring(model_folder / "model", flags)
        if "bulk" in flags.paths:
            figures |= bulk_prediction(model_folder, folder / "train")
        if "train" in flags.paths:
            figures |= training(name, settings, folder, model_folder)
    figures["Peak GiB"] = peak_gib()
    return figures


def against_yardstick(model: str, figures: dict, flags: argparse.Namespace) -> dict[str, float]:
    """The PyTorch yardstick's rates, and ours as multiples of them, if it has this model."""
    compared = {}
    for path, column in (("score", "Candidates/s"), ("train", "Clicks/s")):
        if column in figures and (job := f"{model}-{path}") in YARDSTICK_JOBS:
            rate = yardstick_rate(flags.yardstick, job, f"--seconds={flags.seconds}")
            compared[f"Yardstick {column.lower()}"] = rate
            compared[f"Ratio to {path}"] = figures[column] / rate
    return compared


def catalog_for(flags: argparse.Namespace) -> pd.DataFrame:
    return workload.articles(flags.articles, flags.title_words)


def scoring(export: Path, flags: argparse.Namespace) -> dict[str, float]:
    """Time the export on one impression a call, never the same one twice."""
    from serving.export.session import Session

    def timed(varied: bool) -> tuple[float, np.ndarray]:
        """The rate and each call's time, after a round to warm up."""
        calls: list[tuple[float, int]] = []
        while sum(seconds for seconds, _ in calls[CALLS_IN_A_ROUND:]) < flags.seconds:
            readers = workload.readers(CALLS_IN_A_ROUND, flags.articles, len(calls), varied)
            for reader in readers.to_dict("records"):
                began = time.perf_counter()
                answer = session.call("serving_default", **{k: [v] for k, v in reader.items()})
                calls.append((time.perf_counter() - began, answer["count"][0]))
        seconds, counts = np.transpose(calls[CALLS_IN_A_ROUND:])
        return counts.sum() / seconds.sum(), seconds

    with Session(export, flags.threads_an_op) as session:
        (rate, seconds), (varied_rate, _) = timed(varied=False), timed(varied=True)
    p50, p99 = 1000 * np.percentile(seconds, [50, 99])
    return {"Candidates/s": rate, "p50 ms": p50, "p99 ms": p99, "Varied lists": varied_rate}


def bulk_prediction(export: Path, split: Path) -> dict[str, float]:
    """Time the whole step, from starting Beam to writing `prediction.zip`."""
    from components.bulk_inferrer import bulk_inferrer
    from components.data.splits import Split

    began = time.perf_counter()
    bulk_inferrer(
        export=export, split=split, beam=BeamOptions(), out=_make_folder(export / "scores")
    )
    candidates = Split(split).summary.impressions * workload.CANDIDATES
    return {"In bulk": candidates / (time.perf_counter() - began)}


def training(name: str, settings: dict, folder: Path, scratch: Path) -> dict[str, float]:
    """Time an epoch of the Trainer. The first step, which optimises the graph, is timed apart."""
    from components.trainer.step import trainer
    from components.trainer.train_step import TrainStep

    steps, take_step = [], TrainStep.__call__

    def timed_step(*arguments: Any) -> Any:
        began, result = time.perf_counter(), take_step(*arguments)
        steps.append((began, int(result.clicks), time.perf_counter()))
        return result

    one_epoch = TrainSettings(epochs=1, batch_size=100, refit=True)
    with mock.patch.object(TrainStep, "__call__", timed_step):
        trainer(
            **{part: folder / part for part in ("train", "transformed", "text")},
            model=ModelSpec(
                architecture=name, settings=workload.open_gate(name, settings), train=one_epoch
            ),
            seed=0,
            tensorboard=scratch / "tensorboard",
            out=_make_folder(scratch / "trained"),
        )
    if len(steps) < 2:
        return {}
    starts, clicks, ends = np.transpose(steps)
    return {
        "Clicks/s": clicks[1:].sum() / (ends[-1] - ends[0]),
        "First step s": ends[0] - starts[0],
    }


def as_markdown(table: pd.DataFrame) -> str:
    def cell(value: float) -> str:
        return "" if np.isnan(value) else f"{value:,.{int(value < 100)}f}"

    rows = [["Model", *table], ["---", *["--:"] * table.shape[1]]]
    rows += [[f"`{model}`", *map(cell, figures)] for model, figures in table.iterrows()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _make_folder(folder: Path) -> Path:
    folder.mkdir()
    return folder


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    flag = parser.add_argument
    flag("models", nargs="*", default=[*BUILT_IN, *OTHER_SIZES], help="default: all")
    flag("--paths", nargs="+", choices=PATHS, default=PATHS, help="default: all")
    flag("--articles", type=int, default=workload.CATALOG, help="default: %(default)s")
    flag("--title-words", type=float, default=workload.TITLE_WORDS, help="default: %(default)s")
    flag("--impressions", type=int, default=5000, help="to train on and to score in bulk")
    flag("--seconds", type=float, default=4, help="of single calls (default: %(default)s)")
    flag("--threads-an-op", type=int, default=THREADS_AN_OP, help="in single calls; 0: all cores")
    flag("--yardstick", type=Path, metavar="PYTHON", help="one with PyTorch, to compare with")
    flags = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        if {"bulk", "train"} & set(flags.paths):
            pool.submit(prepare, Path(scratch), flags).result()
        rows = []
        for model in flags.models:
            rows.append(pool.submit(measure, model, Path(scratch), flags).result())
            if flags.yardstick:
                rows[-1] |= against_yardstick(model, rows[-1], flags)
    table = pd.DataFrame(rows, flags.models)
    print(as_markdown(table))


if __name__ == "__main__":
    main()

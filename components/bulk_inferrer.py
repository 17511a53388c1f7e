"""BulkInferrer: the exported SavedModel's scores for every impression of a split."""

import shutil
import threading
import time
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from components.beam import map_shards
from components.data_settings import BeamOptions
from components.evaluation.files import INFERENCE_FILE, PREDICTION_FILE, read_json, write_figures
from components.evaluation.scores import SCORES_FILE, Scores, read_scores, write_scores
from components.files import replacing
from components.metrics import ranks
from components.prediction import Ranked, write_prediction
from components.splits import Split, read_shard
from models.runtime import start_tensorflow

READERS_A_CALL = 256
_loading = threading.Lock()


def bulk_inferrer(*, export: Path, split: Path, beam: BeamOptions, out: Path) -> None:
    """Write the raw scores, `prediction.zip`, and the model's speed and size.

    Shards that an interrupted run left in `out` are not scored again.
    """
    model, work = export.absolute() / "model", out.absolute() / "shards"
    work.mkdir(exist_ok=True)
    scored = {shard: work / f"{shard.stem}.parquet" for shard in Split(split).shards}
    pending = [(shard, target) for shard, target in scored.items() if not target.exists()]
    try:
        map_shards(partial(_score_shard, model), pending, beam=beam, out=out, description="Scoring")
    finally:
        _load.cache_clear()

    write_scores(
        out / SCORES_FILE, (part for path in scored.values() for part in read_scores(path))
    )
    write_prediction(
        out / PREDICTION_FILE,
        (
            Ranked(ids, counts, ranks(values, counts, ids))
            for ids, counts, values in read_scores(out / SCORES_FILE)
        ),
    )
    costs = [read_json(path.with_suffix(".json")) for path in scored.values()]
    total = {name: sum(cost[name] for cost in costs) for name in costs[0]}
    write_figures(
        out / INFERENCE_FILE,
        {
            "impressions_per_second": total["impressions"] / total["seconds"],
            "candidates_per_second": total["candidates"] / total["seconds"],
            "export_bytes": sum(path.stat().st_size for path in model.rglob("*") if path.is_file()),
        },
    )
    shutil.rmtree(work)


def _score_shard(model: Path, task: tuple[Path, Path]) -> None:
    shard, target = task
    with _loading:
        export = _load(model, (model / "saved_model.pb").stat().st_mtime_ns)
    impressions = read_shard(shard)
    columns = [impressions[name].tolist() for name in ("user", "history", "candidates")]
    rows: list[np.ndarray] = []
    started = time.perf_counter()
    for first in range(0, len(impressions), READERS_A_CALL):
        rows += export.score(*(column[first : first + READERS_A_CALL] for column in columns))
    seconds = time.perf_counter() - started

    ids = impressions["id"].tolist()
    scores = Scores(ids, np.array([len(row) for row in rows]), np.concatenate(rows))
    _check(scores)
    cost = {"impressions": len(ids), "candidates": len(scores.values), "seconds": seconds}
    write_figures(target.with_suffix(".json"), cost)
    with replacing(target) as path:
        write_scores(path, [scores])


@lru_cache(maxsize=1)
def _load(model: Path, written_at: int) -> Any:
    """Once for each worker. `written_at` keeps one that outlives a run from using an old model."""
    start_tensorflow()
    from serving.saved_model import Export

    export = Export(model)
    # The first call optimises the graph, which is no part of the model's speed.
    export.score([""], [""], ["warm-up"])
    return export


def _check(scores: Scores) -> None:
    # The lowest finite score is the export's answer for an article that it does not know.
    unusable = ~np.isfinite(scores.values) | (scores.values == np.finfo(np.float32).min)
    if unusable.any():
        impression = scores.ids[
            np.searchsorted(np.cumsum(scores.counts), unusable.argmax(), "right")
        ]
        raise RuntimeError(
            f"The model has no usable score for a candidate of impression {impression}: either the "
            "score is not finite, or the article is not in the export's catalog."
        )

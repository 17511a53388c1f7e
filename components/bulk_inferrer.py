"""BulkInferrer: the exported SavedModel's scores for every impression of a split."""

import shutil
import threading
import time
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from components.data.evaluation.files import (
    INFERENCE_FILE,
    PREDICTION_FILE,
    read_json,
    write_figures,
)
from components.data.evaluation.scores import SCORES_FILE, read_scores, write_scores
from components.data.metrics import ranks
from components.data.prediction import RankBatch, write_prediction
from components.data.replay.scoring import score_logged
from components.data.splits import Split, read_shard
from components.support.beam import map_shards
from components.support.settings import BeamOptions
from models.runtime import start_tensorflow
from serving.files import replacing, size_of

_loading = threading.Lock()


def bulk_inferrer(
    *, export: Path, split: Path, beam: BeamOptions, out: Path, events: Path | None = None
) -> None:
    """Write the raw scores, `prediction.zip`, and the model's speed and size.

    A live model needs `events`, EventGen's folder for this split.
    Shards that an interrupted run left in `out` are not scored again.
    """
    model, work = export.absolute() / "model", out.absolute() / "shards"
    work.mkdir(exist_ok=True)
    scored = {shard: work / f"{shard.stem}.parquet" for shard in Split(split).shards}
    pending = [(shard, target) for shard, target in scored.items() if not target.exists()]
    try:
        score = partial(_score_shard, model, events and events.absolute())
        map_shards(score, pending, beam=beam, out=out, description="Scoring")
    finally:
        _load.cache_clear()

    write_scores(
        out / SCORES_FILE, (part for path in scored.values() for part in read_scores(path))
    )
    write_prediction(
        out / PREDICTION_FILE,
        (
            RankBatch(ids, counts, ranks(values, counts, ids))
            for ids, counts, values in read_scores(out / SCORES_FILE)
        ),
        Split(split).summary.submission_name,
    )
    costs = [read_json(path.with_suffix(".json")) for path in scored.values()]
    total = {name: sum(cost[name] for cost in costs) for name in costs[0]}
    write_figures(
        out / INFERENCE_FILE,
        {
            "impressions_per_second": total["impressions"] / total["seconds"],
            "candidates_per_second": total["candidates"] / total["seconds"],
            "export_bytes": size_of(model),
        },
    )
    shutil.rmtree(work)


def _score_shard(model: Path, events: Path | None, task: tuple[Path, Path]) -> None:
    """Score the shard at `task[0]`, and write its scores and timing to `task[1]` and beside it."""
    shard, target = task
    with _loading:
        session = _load(model, (model / "saved_model.pb").stat().st_mtime_ns)
    impressions, started = read_shard(shard), time.perf_counter()
    scores = score_logged(session, impressions, events)
    seconds = time.perf_counter() - started
    cost = {"impressions": len(scores.ids), "candidates": len(scores.values), "seconds": seconds}
    write_figures(target.with_suffix(".json"), cost)
    with replacing(target) as path:
        write_scores(path, [scores])


@lru_cache(maxsize=1)
def _load(model: Path, written_at: int) -> Any:
    """Load the export once in each worker. `written_at` keeps it from reusing an earlier run's."""
    start_tensorflow()
    from serving.export.layout import warmup_requests
    from serving.export.session import Session

    session = Session(model)
    # The first call optimises the graph, which must not count towards the model's speed.
    for request in warmup_requests(model):
        if request.model_spec.signature_name in ("serving_default", "rank_list"):
            session.replay(request)
    return session

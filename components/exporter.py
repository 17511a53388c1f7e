"""Exporter: writes a trained ranker and the logs' articles as one complete SavedModel."""

from collections.abc import Sequence
from pathlib import Path

from components.data.catalog import catalog_of
from components.data.splits import Split
from components.data.trained import load_ranker, load_retriever, load_vocabulary
from serving.export.build import export
from serving.settings import ServingSettings


def exporter(
    *,
    trained: Path,
    train: Path,
    transformed: Path,
    text: Path,
    retriever: Path | None,
    splits: Sequence[Path],
    settings: ServingSettings,
    out: Path,
    refit: bool = False,
    signatures: Sequence[str] | None = None,
) -> None:
    """Write `out/model`, whose catalog is every article of `splits`.

    Without a `retriever` it has no `recommend` signature. Click counts are those that the Trainer
    saw: counts from the validation split would leak its labels into the Pusher's comparison.
    """
    logs = [Split(folder) for folder in splits]
    vocabulary = load_vocabulary(train, transformed, text, logs, refit)
    export(
        load_ranker(trained, vocabulary),
        vocabulary,
        load_retriever(retriever, vocabulary) if retriever else None,
        catalog_of(logs, settings.current_hours),
        settings,
        out / "model",
        signatures,
    )

"""Pusher: publishes a trained model, unless the one being served is better."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from components.data.catalog import catalog_of, logged_articles
from components.data.splits import Fitted, Split
from components.pusher.gate import objection
from components.pusher.settings import PushSettings
from serving.registry.catalog import digest_of
from serving.registry.model_registry import ModelRegistry
from serving.registry.training import Training, publish_training
from serving.registry.versions import Weights
from serving.settings import ServingSettings


def pusher(
    *,
    name: str,
    export: Path,
    weights: Weights,
    aliases: Collection[str],
    transformed: Path,
    splits: list[Path],
    serving: ServingSettings,
    settings: PushSettings,
    root: Path,
    events: Path | None = None,
) -> None:
    """Publish `export`, which has passed the InfraValidator, or record why it is held back.

    `aliases` are the fingerprints of other trainings on the same data with the same settings.
    `events` is EventGen's folder for train, which a live model is compared with.
    """
    registry, logs = ModelRegistry(root), [Split(split) for split in splits]
    exported = catalog_of(logs, serving.current_hours)
    served = registry.versions(name).latest()
    training = Training(
        model=name,
        saved_model=export / "model",
        weights=weights,
        exported=digest_of(exported),
        articles=logged_articles(logs),
        settings=serving,
        force=settings.force,
        compared_with=served and served.release.weights,
    )
    if served and not settings.force:
        gate = Fitted(transformed).gate
        why = objection(training, aliases, served, exported, gate, settings.tolerance, events)
        training = replace(training, objection=why)
    publish_training(registry, training)

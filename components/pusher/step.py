"""Pusher: publishes a trained model, unless the one being served is better."""

import time
from pathlib import Path

from components.data.catalog import catalog_of
from components.data.splits import Fitted, Split
from components.pusher.release.catalog_state import Catalog, digest_of
from components.pusher.release.shelf import Shelf
from components.pusher.release.versions import ROLLBACKS, Release, Version, Weights
from components.pusher.settings import PushSettings
from models.runtime import start_tensorflow
from serving.settings import ServingSettings
from serving.terminal import console

FORCE = "To publish it all the same, run again with --set push.force=true."


def pusher(
    *,
    name: str,
    export: Path,
    trained: Path,
    transformed: Path,
    splits: list[Path],
    demo: bool,
    serving: ServingSettings,
    settings: PushSettings,
    root: Path,
    refit: bool = False,
) -> None:
    """`export` has passed the InfraValidator. A model that is held back changes nothing served.

    The logs' articles come in with the model. The root's other models get them from
    `Shelf.catch_up`, which the caller runs once it has pushed all that it has.
    """
    shelf = Shelf(root)
    weights = Weights(training=trained.name, export=export.name, demo=demo, refit=refit)
    articles = catalog_of([Split(split) for split in splits], serving.current_hours)
    logs = Catalog.from_logs(articles, serving, demo, int(time.time()))
    with shelf.locked():
        served, catalog = shelf.versions(name).latest(), shelf.catalog()
        only_demo = all(version.release.weights.demo for version in shelf.served().values())
        if served and catalog and served.release.weights.export == weights.export:
            shelf.set_held_back(name, None)
            console.print(f"{name} is already served, as version {served.number}.")
            return

    # Comparing can take minutes, and a withdrawal must not have to wait for it.
    why = None
    if demo and (not only_demo or (catalog and not catalog.demo)):
        why = "it was trained on demo data, and this root serves your own. Use another root."
    elif served and not settings.force:
        validation = Fitted(transformed).validation
        why = _objection(weights, export / "model", served, logs, validation, settings.tolerance)

    with shelf.locked():
        latest, catalog = shelf.versions(name).latest(), shelf.catalog()
        if served and latest and latest.release.weights != served.release.weights:
            why = why or "there was a rollback while it was being compared. Run again."
        shelf.set_held_back(name, why)
        if why:
            console.print(f"Held back {name}: {why}", style="yellow")
            return
        if catalog and catalog.demo and not demo:
            console.print("Your articles replace the demo's, and its refreshes and withdrawals.")
        catalog = catalog.with_logs(logs) if catalog else logs
        shelf.set_catalog(catalog)
        release = _succeeding(latest, weights, digest_of(articles))
        shelf.publish(name, export / "model", release, catalog, "training")


def _objection(
    weights: Weights,
    saved_model: Path,
    served: Version,
    logs: Catalog,
    validation: Split,
    tolerance: float,
) -> str | None:
    old = served.release.weights
    if weights.training in served.release.rolled_back:
        return f"these weights were rolled back. {FORCE}"
    if weights.training == old.training or (old.demo and not weights.demo):
        return None
    if weights.refit:
        return f"it was refitted on the validation impressions, so it cannot be compared. {FORCE}"
    start_tensorflow()  # Only now, so that a run which changes nothing never imports it.
    from components.pusher.comparison import validation_auc

    old_auc = validation_auc(served.folder, logs.served, validation)
    new_auc = validation_auc(saved_model, logs.served, validation)
    comparison = (
        f"AUC is {new_auc:.4f} against {old_auc:.4f} for version {served.number}, "
        f"on the same {validation.summary.impressions:,} validation impressions"
    )
    if new_auc >= old_auc - tolerance:
        console.print(f"The new {served.folder.parent.name}'s {comparison}.")
        return None
    if old.refit:
        comparison += ", which that version, being refitted, may have learned from"
    return f"its {comparison}, and push.tolerance is {tolerance}. {FORCE}"


def _succeeding(served: Version | None, weights: Weights, catalog: str) -> Release:
    if served is None:
        return Release(weights=weights, catalog=catalog)
    old = served.release
    # A rollback never returns to the same weights, nor from a user's to the demo's.
    earlier = [
        before
        for before in (old.weights, *old.earlier)
        if before.training != weights.training and before.demo == weights.demo
    ]
    return Release(
        weights=weights,
        earlier=tuple(earlier[:ROLLBACKS]),
        rolled_back=tuple(training for training in old.rolled_back if training != weights.training),
        catalog=catalog,
    )

"""Publishes a training's weights, with the articles of its logs."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from serving.registry.catalog import Catalog
from serving.registry.messages import list_ids
from serving.registry.model_registry import Change, ModelRegistry, NewWeights, State
from serving.registry.refresh import is_mass_withdrawal, removed_by, with_catalog_ids
from serving.registry.versions import ROLLBACKS, Release, Version, Weights
from serving.settings import ServingSettings
from serving.terminal import console


@dataclass(frozen=True)
class Training:
    """A trained model that is to be published."""

    model: str
    saved_model: Path
    weights: Weights
    exported: str  # the digest of the catalog in `saved_model`
    articles: pd.DataFrame  # as `Catalog.with_logs` takes them
    settings: ServingSettings
    compared_with: Weights | None = None  # the weights that were served when it was judged
    objection: str | None = None  # why they should stay, if they should
    force: bool = False  # even if its logs withdraw much of the catalog


def publish_training(registry: ModelRegistry, training: Training) -> None:
    """Publish it, or hold it back. The deletions in its logs take effect either way."""
    model, why = training.model, None

    def plan(state: State) -> Change:
        nonlocal why
        why = _reason_to_hold_back(training, state)
        change = _without_weights(training, state) if why else _with_weights(training, state)
        if not training.force and (refusal := _refuse_mass_withdrawal(change, state)):
            why, change = refusal, Change(state.catalog, "training", models=())
        return change

    registry.apply(plan)
    registry.hold_back(model, why)
    if why:
        console.print(f"Held back {model}: {why}", style="yellow")


def _reason_to_hold_back(training: Training, state: State) -> str | None:
    """Why the model cannot be published in this state, or None."""
    served = state.served.get(training.model)
    has_own_data = (state.revision and not state.catalog.demo) or any(
        not version.release.weights.demo for version in state.served.values()
    )
    if training.weights.demo and has_own_data:
        return "it was trained on demo data, and this root serves your own. Use another root."
    if served and served.release.weights.export == training.weights.export:
        return None
    if served and training.compared_with not in (None, served.release.weights):
        return "there was a rollback while it was being compared. Run again."
    return training.objection


def _refuse_mass_withdrawal(change: Change, state: State) -> str | None:
    """Why to hold a training back, if its logs would withdraw much of the catalog."""
    if change.catalog.demo != state.catalog.demo:
        return None
    removed, size = (
        removed_by(state.catalog, change.catalog, state.now),
        len(state.catalog.served(state.now)),
    )
    if not is_mass_withdrawal(len(removed), size):
        return None
    return (
        f"its logs would withdraw {len(removed):,} of the catalog's {size:,} articles: "
        f"{list_ids(removed, 3)}. If that is right, run again with --set push.force=true."
    )


def _without_weights(training: Training, state: State) -> Change:
    """The change for a model that is held back: only its logs' deletions."""
    catalog = state.catalog
    if not state.revision or training.weights.demo != catalog.demo:
        return Change(catalog, "training", models=())
    deleted = catalog.with_deletions(with_catalog_ids(training.articles, catalog))
    return Change(deleted, "deletion in the logs")


def _with_weights(training: Training, state: State) -> Change:
    """The change that publishes the model and adds its logs' articles."""
    model, weights, catalog = training.model, training.weights, state.catalog
    messages = []
    if catalog.demo and not weights.demo:
        messages.append("Your articles replace the demo's, and its refreshes and withdrawals.")
    if catalog.demo != weights.demo:
        catalog = Catalog(demo=weights.demo)  # The demo's ids mean other articles.
    catalog = catalog.with_deletions(with_catalog_ids(training.articles, catalog))
    catalog = catalog.with_logs(training.articles, model, training.settings, state.now)

    served = state.served.get(model)
    if served and served.release.weights.export == weights.export:
        messages.append(f"{model}'s weights are already served, as version {served.number}.")
        return Change(catalog, "training", messages=messages)
    new = NewWeights(training.saved_model, _next_release(served, weights, training.exported))
    return Change(catalog, "training", {model: new}, messages=messages)


def _next_release(served: Version | None, weights: Weights, catalog: str) -> Release:
    """The record of a version that replaces `served`."""
    if served is None:
        return Release(weights=weights, catalog=catalog)
    old = served.release
    # A rollback never returns to the same weights, nor from a user's to the demo's.
    earlier = [
        before
        for before in (old.weights, *old.earlier)
        if before.training != weights.training and before.demo == weights.demo
    ]
    forced = (weights.inputs, weights.training)
    return Release(
        weights=weights,
        earlier=tuple(earlier[:ROLLBACKS]),
        rolled_back=tuple(each for each in old.rolled_back if each not in forced),
        catalog=catalog,
    )

"""What can be done to served models between trainings."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from components.pusher.release.catalog_state import COLUMNS, Catalog
from components.pusher.release.shelf import Shelf, fits
from models.errors import InputError
from serving.ids import unpack_id
from serving.terminal import console, printable


@contextmanager
def opened(shelf: Shelf, model: str | None = None) -> Iterator[Catalog]:
    """The catalog, under the lock, of a root that serves something (and `model`, if given)."""
    nothing = InputError(
        f"Nothing is served under {shelf.root}. Name a run's --root, "
        "or train first with `python -m pipeline.run`."
    )
    if not (shelf.root / "serving").is_dir():
        raise nothing
    with shelf.locked():
        catalog, served = shelf.catalog(), shelf.served()
        if not served:
            raise nothing
        if catalog is None:
            raise InputError(
                f"{shelf.root / 'release'} has no catalog. Copy that folder along with serving/, "
                "or train again, which starts a catalog without your refreshes and withdrawals."
            )
        if model is not None and model not in served:
            raise InputError(
                f"{model} is not served under {shelf.root}. These are: {some(served)}."
            )
        yield catalog


def refresh(shelf: Shelf, news: pd.DataFrame, model: str | None = None) -> None:
    with opened(shelf, model) as before:
        flagged = news.get("deleted", pd.Series(False, news.index))
        # Also what the catalog lacks, since a training that is under way may yet bring it.
        deleted = set(news["id"][flagged]) - set(before.withdrawn)
        news = _without_drafts(news[~flagged], before)
        catalog = before.with_news(news, int(time.time()))
        if deleted:
            catalog, model = catalog.with_withdrawn({*before.withdrawn, *deleted}), None
            console.print(f"Withdrawn from every model, as deleted: {some(sorted(deleted))}.")
        # Another model is left out of this change, but not of one that it was already owed.
        left_out = tuple(
            name
            for name, version in shelf.served().items()
            if model not in (None, name)
            and (version.release.catalog == before.digest or name in before.left_out)
        )
        added = (~news["id"].isin(before.articles["id"])).sum()
        edited = len(news) - added - len(news.filter(COLUMNS).merge(before.articles[COLUMNS]))
        console.print(
            f"{added:,} new and {edited:,} edited articles; "
            f"{catalog.served['current'].sum():,} of {len(catalog.served):,} are current."
        )
        if early := catalog.articles["id"][catalog.embargoed].tolist():
            console.print(
                f"Dated in the future, so current only after a later refresh: {some(early)}."
            )
        if stay_out := sorted(set(news["id"]) & set(catalog.withdrawn)):
            console.print(f"Withdrawn, and still out until restored: {some(stay_out)}.")
        _apply(shelf, replace(catalog, left_out=left_out), "refresh")


def withdraw(shelf: Shelf, ids: list[str], model: str | None = None, force: bool = False) -> None:
    """Reaches every served model, whichever is named."""
    with opened(shelf, model) as catalog:
        unknown = set(ids) - set(catalog.articles["id"]) - set(catalog.withdrawn)
        if unknown and not force:
            raise InputError(
                f"Nothing was withdrawn, since the catalog has no {some(sorted(unknown))}. "
                "Check the id, or add --force to keep out an article that has yet to arrive."
            )
        _apply(shelf, catalog.with_withdrawn({*catalog.withdrawn, *ids}), "withdrawal")


def restore(shelf: Shelf, ids: list[str], model: str | None = None) -> None:
    with opened(shelf, model) as catalog:
        if unknown := set(ids) - set(catalog.withdrawn) - set(catalog.articles["id"]):
            raise InputError(f"Nothing was restored: {some(sorted(unknown))} was not withdrawn.")
        _apply(shelf, catalog.with_withdrawn(set(catalog.withdrawn) - set(ids)), "restoration")


def rollback(shelf: Shelf, model: str | None = None) -> None:
    """Publish the weights before the served ones, with today's catalog."""
    with opened(shelf, model) as catalog:
        chosen = {name: v.release for name, v in shelf.served().items() if model in (None, name)}
        stuck = []
        for name, release in chosen.items():
            source = shelf.versions(name).holding(release.earlier[0]) if release.earlier else None
            if source is None or not fits(release, catalog):
                stuck.append(name)
                continue
            history = {
                "earlier": release.earlier[1:],
                "rolled_back": (*release.rolled_back, release.weights.training),
            }
            restored = source.release.model_copy(update=history)
            shelf.publish(name, source.folder, restored, catalog, "rollback")
        shelf.catch_up(catalog)
    message = f"There are no earlier weights to return to for {some(stuck)}."
    if len(stuck) == len(chosen):
        raise InputError(message)
    if stuck:
        console.print(message)


def _without_drafts(news: pd.DataFrame, catalog: Catalog) -> pd.DataFrame:
    """Where other articles have a publication time, a new one without it may be unpublished."""
    if "published" not in news or news["published"].isna().all():
        return news
    drafts = news["published"].isna() & ~news["id"].isin(catalog.articles["id"])
    if drafts.any():
        names = some(news["id"][drafts].tolist())
        console.print(f"Left out as drafts, since they have no publication time: {names}.")
    return news[~drafts]


def _apply(shelf: Shelf, catalog: Catalog, reason: str) -> None:
    shelf.set_catalog(catalog)
    if not shelf.catch_up(catalog, reason):
        console.print("Nothing that is served changed, so nothing was published.")


def some(names: Collection[str], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return printable(unpack_id(", ".join(list(names)[:most]))) + more

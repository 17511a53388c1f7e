"""Works out what a refresh would change, says so, and refuses what looks like a mistake."""

from urllib.parse import unquote

import pandas as pd

from models.errors import InputError
from serving.registry.articles import TEXT, among, differs, is_embargoed, is_outdated
from serving.registry.catalog import Catalog
from serving.registry.messages import list_ids
from serving.registry.model_registry import Change, State

# Without --force, a refresh may withdraw this share or this number, whichever is more ...
MAX_WITHDRAWN_SHARE, MAX_WITHDRAWN = 0.2, 20
# ... and may double the catalog only by adding at most this many.
MAX_ADDED = 1000


def plan_refresh(news: pd.DataFrame, force: bool, state: State) -> Change:
    """The change that a refresh with `news` makes, with its messages.

    `news` has an `id`, a `title`, and any other columns that the publisher's table has.
    """
    before, now = state.catalog, state.now
    sent = with_catalog_ids(news.set_index("id"), before)
    after = before.with_refresh(sent, now)
    old, new = (each.served(now).set_index("id") for each in (before, after))
    if not force:
        _check_deleted_ids(after.withdrawals.index.difference(before.withdrawals.index), before)
        _check_size(old.index, new.index, removed_by(before, after, now))
    text = old.columns.intersection(list(TEXT))
    added = len(new.index.difference(old.index))
    summary = (
        f"{added:,} new and {differs(new[text], old[text]).sum() - added:,} edited articles; "
        f"{new['current'].sum():,} of {len(new):,} are current."
    )
    notes = [
        f"{note}: {list_ids(ids)}."
        for note, ids in _exceptions(sent, before, after, new.index, now).items()
        if len(ids)
    ]
    return Change(after, "refresh", messages=[summary, *notes])


def removed_by(before: Catalog, after: Catalog, now: int) -> pd.Index:
    """The served articles that a change deletes, unpublishes or dates out of the catalog.

    Those that merely age out are not among them.
    """
    served = before.served(now).set_index("id")["published"]
    gone = served.index.difference(after.served(now)["id"])
    times = after.articles["published"].reindex(gone)
    redated = (times < served[gone]).fillna(False).to_numpy(bool)
    hidden = among(gone, after.articles.index) & ~among(gone, after.public(now).index)
    return gone[hidden | redated]


def is_mass_withdrawal(count: int, catalog_size: int) -> bool:
    """Whether one table, or one post, takes out so many articles that it may be a mistake."""
    return count > max(MAX_WITHDRAWN_SHARE * catalog_size, MAX_WITHDRAWN)


def with_catalog_ids(sent: pd.DataFrame, catalog: Catalog) -> pd.DataFrame:
    """Spell each id as the catalog does, if the two differ only by `.0` or a URL's form."""
    known = catalog.articles.index.union(catalog.withdrawals.index)
    spellings = pd.Series(known, _canonical(known))
    respelt = spellings[~spellings.index.duplicated()].reindex(_canonical(sent.index))
    ids = sent.index.where(among(sent.index, known) | respelt.isna().to_numpy(), respelt.to_numpy())
    return sent.set_axis(ids)[~ids.duplicated(keep="last")]


def _canonical(ids: pd.Index) -> pd.Index:
    """Each id without a final `.0` or, for a URL, its scheme, `www.`, escapes and last slash."""
    ids = ids.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    urls = ids.str.match(r"https?://")
    bare = ids.str.replace(r"^https?://(www\.)?|/$", "", regex=True)
    return ids.where(~urls, "//" + bare.map(unquote)) if urls.any() else ids


def _check_deleted_ids(deleted: pd.Index, catalog: Catalog) -> None:
    """Refuse to delete an unknown id that may be another spelling of a known one."""
    known = catalog.articles.index
    if (unknown := deleted.difference(known)).empty:
        return
    alike = pd.Series(unknown, _loosely(unknown), name="sent").to_frame()
    alike = alike.join(pd.Series(known, _loosely(known), name="known"), how="inner")
    if len(
        alike := alike[~among(pd.Index(alike["known"]), catalog.withdrawals.index.union(deleted))]
    ):
        sent, similar = (list_ids([id_]) for id_ in alike.iloc[0])
        raise InputError(
            f"Nothing was changed. {sent} is marked as deleted, and the catalog has no such id, "
            f"but it has {similar}. Export the ids as text, or add --force if they differ."
        )


def _loosely(ids: pd.Index) -> pd.Index:
    """Each id without regard to letter case, or to how a number is written."""
    numbers = pd.to_numeric(ids.to_series(), errors="coerce").astype(float)
    return ids.str.casefold().where(numbers.isna().to_numpy(), numbers.astype(str).to_numpy())


def _check_size(old: pd.Index, new: pd.Index, removed: pd.Index) -> None:
    """Refuse a refresh that removes or adds much of the catalog."""
    if is_mass_withdrawal(len(removed), len(old)):
        raise InputError(
            f"Nothing was changed. This would withdraw {len(removed):,} of the catalog's "
            f"{len(old):,} articles, as deleted, unpublished or old: {list_ids(removed, 3)}. Check "
            "--deleted-column and --published-column, or add --force."
        )
    if len(new) >= 2 * len(old) and len(new) - len(old) > MAX_ADDED:
        raise InputError(
            f"Nothing was changed. This would grow the catalog from {len(old):,} articles to "
            f"{len(new):,}. Check the file and its --id-column, or add --force."
        )


def _exceptions(
    sent: pd.DataFrame, before: Catalog, after: Catalog, served: pd.Index, now: int
) -> dict[str, pd.Index]:
    """The sent ids that were not simply added or updated, by what happened to them."""
    stored, withdrawn = after.articles[among(after.articles.index, sent.index)], after.withdrawals
    deleted = withdrawn.index.difference(before.withdrawals.index)
    live = sent.index[~sent["deleted"]] if "deleted" in sent else sent.index
    public = after.public(now).index.intersection(sent.index)
    return {
        "Withdrawn, as deleted": deleted.intersection(before.articles.index),
        "Marked as deleted, but not in the catalog": deleted.difference(before.articles.index),
        "Withdrawn, and still out until restored": live.intersection(withdrawn.index),
        "Ignored, since the catalog has a newer version": sent.index[
            is_outdated(sent, before.articles)
        ],
        "Not served, as drafts with no publication time": stored.index[stored["draft"]],
        "Dated in the future, so served by the first refresh after that": stored.index[
            is_embargoed(stored, now)
        ],
        "Not served, as undated or older than serving.keep_days": public.difference(served),
    }

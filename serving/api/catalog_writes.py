"""The API's changes to the catalog, under the registry's rules. None waits for an export."""

from collections.abc import Callable, Collection
from datetime import datetime

import pandas as pd
from sqlalchemy import Engine, func, select

from serving.api.bodies import PostedArticle, RequestError
from serving.api.tables import MICROSECONDS
from serving.registry import connections, schema
from serving.registry.catalog import Catalog
from serving.registry.catalog_store import read_catalog, write_catalog
from serving.registry.refresh import is_mass_withdrawal


def post_articles(engine: Engine, articles: list[PostedArticle], now: int) -> None:
    """Add or correct articles. Of several versions of one, the newest or else the last counts."""
    sent = _frame(articles)

    def change(catalog: Catalog, size: int) -> Catalog:
        after = catalog.with_posted(sent, now)
        removed = catalog.public(now).index.difference(after.public(now).index)
        if is_mass_withdrawal(len(removed), size):
            raise RequestError(
                f"articles: this would unpublish {len(removed):,} of {size:,} articles. Check "
                "`published`, or use /v1/withdraw.",
                409,
            )
        return after

    _change(engine, sent.index, change)


def withdraw(engine: Engine, ids: list[str]) -> list[str]:
    """Returns the ids that the catalog lacks, which stay out if they arrive later."""
    before = _change(engine, ids, lambda catalog, _: catalog.with_withdrawn(ids))
    return [id_ for id_ in ids if id_ not in before.articles.index]


def restore(engine: Engine, ids: list[str]) -> list[str]:
    """Returns the ids that were not withdrawn."""
    before = _change(engine, ids, lambda catalog, _: catalog.with_restored(ids))
    return [id_ for id_ in ids if id_ not in before.withdrawals.index]


def _change(
    engine: Engine, ids: Collection[str], change: Callable[[Catalog, int], Catalog]
) -> Catalog:
    """Apply `change` to the rows of `ids`, given the catalog's size. Returns them as they were."""
    with engine.begin() as database:
        connections.lock(database, connections.CATALOG_LOCK)
        before = read_catalog(database, list(ids))
        size = database.execute(select(func.count()).select_from(schema.articles)).scalar_one()
        write_catalog(database, before, change(before, size))
    return before


def _frame(articles: list[PostedArticle]) -> pd.DataFrame:
    """The articles as `Catalog.with_posted` takes them."""
    texts = ("id", "title", "category", "subcategory", "abstract", "url")
    frame = pd.DataFrame({n: [getattr(a, n) for a in articles] for n in texts}, dtype="str").assign(
        tags=pd.Series([article.tags for article in articles], dtype=object),
        published=pd.array([_count(article.published, 1) for article in articles], "Int64"),
        updated=pd.array([_count(article.updated, MICROSECONDS) for article in articles], "Int64"),
    )
    stated = pd.Series(["published" in each.model_fields_set for each in articles], dtype=bool)
    frame = frame.assign(draft=stated & frame["published"].isna())
    frame = frame.sort_values("updated", kind="stable", na_position="first")
    return frame.drop_duplicates("id", keep="last").set_index("id")


def _count(time: datetime | None, units_a_second: int) -> int | None:
    """A time in units since 1970. A date that databases use for "never" is no time."""
    if time is None or not 1970 < time.year < 9999:
        return None
    return int(time.timestamp() * units_a_second)

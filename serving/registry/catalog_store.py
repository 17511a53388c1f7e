"""Reads a `Catalog` from the database, and writes the rows in which it has changed."""

from typing import Any

import pandas as pd
from sqlalchemy import Connection, Table, bindparam, select

from serving.registry import schema
from serving.registry.articles import differs
from serving.registry.catalog import Catalog
from serving.settings import ServingSettings

_TABLES = (
    schema.articles,
    schema.withdrawals,
    schema.restorations,
    schema.logged,
    schema.before_refresh,
)


def read_catalog(database: Connection) -> Catalog:
    """An empty catalog if nothing has been published yet."""
    state = database.execute(select(schema.state)).first()
    if state is None:
        return Catalog()
    frames = {
        table.name: schema.frame(
            table, list(map(tuple, database.execute(select(table))))
        ).sort_index()
        for table in _TABLES
    }
    settings = {model: ServingSettings(**values) for model, values in state.settings.items()}
    return Catalog(state.demo, state.logs_end, settings, **frames)


def read_revision(database: Connection) -> int:
    """The number of changes so far."""
    return database.scalar(select(schema.state.c.revision)) or 0


def write_catalog(database: Connection, before: Catalog, after: Catalog) -> None:
    """Store `after` as the next revision. `before` is what the database holds now."""
    for table in _TABLES:
        old, new = getattr(before, table.name), getattr(after, table.name)
        if old is not new:
            _replace_rows(database, table, old[differs(old, new)], new[differs(new, old)])
    state = {
        "revision": read_revision(database) + 1,
        "demo": after.demo,
        "logs_end": after.logs_end,
        "settings": {model: each.model_dump() for model, each in after.settings.items()},
    }
    database.execute(schema.state.delete())
    database.execute(schema.state.insert(), state)


def _replace_rows(database: Connection, table: Table, old: pd.DataFrame, new: pd.DataFrame) -> None:
    if len(old):
        keys = table.primary_key.columns
        matching = table.delete().where(*(key == bindparam(key.name) for key in keys))
        database.execute(matching, _records(old.reset_index()[keys.keys()]))
    if len(new):
        database.execute(table.insert(), _records(new.reset_index()))


def _records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    columns = (rows[name].to_numpy(object, na_value=None).tolist() for name in rows)
    names = list(rows)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

"""The registry's tables. A change here needs a revision in `migrations/versions`.

Times are seconds since 1970 unless a comment says otherwise.
"""

from typing import Any

import pandas as pd
from sqlalchemy import JSON, BigInteger, Boolean, Column, MetaData, Table, Text

from serving.registry.articles import TEXT

metadata = MetaData()


def _article_columns() -> list[Column[Any]]:
    return [
        Column("id", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in TEXT),
        Column("published", BigInteger),
        Column("draft", Boolean, nullable=False),
        Column("updated", BigInteger),  # microseconds
        Column("edited", BigInteger),  # microseconds: when an edit without `updated` arrived
        Column("last_seen", BigInteger),  # its last showing in logs, or its arrival by a refresh
        Column("logs_end", BigInteger),  # of the logs that this version came from, if any
        Column("listed", BigInteger),  # the last day on which logs or a refresh had it
    ]


articles = Table("articles", metadata, *_article_columns())

# The articles that the last refresh changed, as they would be without it.
before_refresh = Table(
    "before_refresh", metadata, *_article_columns(), Column("absent", Boolean, nullable=False)
)

withdrawals = Table(
    "withdrawals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("undoable", Boolean, nullable=False),  # made by the last refresh alone
)

# Restored articles, which logs that end at or before `logs_end` may not delete again.
restorations = Table(
    "restorations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("logs_end", BigInteger, nullable=False),
)

# When each model was last trained on logs that list the article.
logged = Table(
    "logged",
    metadata,
    Column("id", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("time", BigInteger, nullable=False),
)

held_back = Table(
    "held_back",
    metadata,
    Column("model", Text, primary_key=True),
    Column("why", Text, nullable=False),
    Column("time", BigInteger, nullable=False),
)

# Versions that a committed change has written, and that have yet to be renamed to a number.
pending = Table(
    "pending",
    metadata,
    Column("model", Text, primary_key=True),
    Column("folder", Text, nullable=False),
)

# Models whose rollback has been committed, by a command that has not ended yet.
rolling_back = Table("rolling_back", metadata, Column("model", Text, primary_key=True))

# The revision at which each article last changed in any way, and in what exports hold of it.
changed = Table(
    "changed",
    metadata,
    Column("id", Text, primary_key=True),
    Column("in_exports", Boolean, primary_key=True),
    Column("revision", BigInteger, nullable=False, index=True),
)

# One row, from the first publication on.
state = Table(
    "state",
    metadata,
    Column("revision", BigInteger, primary_key=True, autoincrement=False),  # counts changes
    Column("demo", Boolean, nullable=False),
    Column("logs_end", BigInteger, nullable=False),  # of the newest logs so far
    Column("settings", JSON, nullable=False),  # each model's `ServingSettings`
)

_DTYPES = {Text: "str", BigInteger: "Int64", Boolean: "bool"}


def frame(table: Table, rows: Any = ()) -> pd.DataFrame:
    """Rows of `table` as a data frame indexed by id."""
    dtypes = {column.name: _DTYPES[type(column.type)] for column in table.columns}
    return pd.DataFrame(rows, columns=list(dtypes), dtype=object).astype(dtypes).set_index("id")

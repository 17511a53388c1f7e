"""Format 2: the first in a database. `legacy.py` reads format 1, which was a Parquet file."""

from typing import Any

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Text

revision = "2"
down_revision = None


def upgrade() -> None:
    op.create_table("articles", *_article_columns())
    op.create_table("before_refresh", *_article_columns(), _required("absent", Boolean))
    op.create_table("withdrawals", _key("id"), _required("undoable", Boolean))
    op.create_table("restorations", _key("id"), _required("logs_end", BigInteger))
    op.create_table("logged", _key("id"), _key("model"), _required("time", BigInteger))
    op.create_table(
        "held_back", _key("model"), _required("why", Text), _required("time", BigInteger)
    )
    op.create_table("pending", _key("model"), _required("folder", Text))
    op.create_table("rolling_back", _key("model"))
    op.create_table(
        "state",
        Column("revision", BigInteger, primary_key=True, autoincrement=False),
        _required("demo", Boolean),
        _required("logs_end", BigInteger),
        _required("settings", JSON),
    )


def _article_columns() -> list[Column[Any]]:
    texts = "category subcategory title abstract title_entities abstract_entities url tags"
    return [
        _key("id"),
        *(_required(name, Text) for name in texts.split()),
        Column("published", BigInteger),
        _required("draft", Boolean),
        *(
            Column(name, BigInteger)
            for name in ("updated", "edited", "last_seen", "logs_end", "listed")
        ),
    ]


def _key(name: str) -> Column[Any]:
    return Column(name, Text, primary_key=True)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)

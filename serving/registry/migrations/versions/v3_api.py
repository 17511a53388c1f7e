"""Format 3: the log of changed articles, and the API's tables."""

import secrets

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Text

revision = "3"
down_revision = "2"

_SERIAL = BigInteger().with_variant(Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "changed",
        Column("id", Text, primary_key=True),
        Column("in_exports", Boolean, primary_key=True),
        Column("revision", BigInteger, nullable=False, index=True),
    )
    op.create_table(
        "events",
        Column("number", _SERIAL, primary_key=True),
        Column("id", Text, unique=True),
        *(Column(name, Text, nullable=False) for name in ("reader", "article", "kind")),
        *(Column(name, BigInteger, nullable=False) for name in ("time", "arrived")),
        Column("list", Text),
        Column("pinned", Boolean, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "lists",
        Column("id", Text, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("reader", "model")),
        *(Column(name, BigInteger, nullable=False) for name in ("version", "time")),
        Column("articles", JSON, nullable=False),
    )
    op.create_table(
        "pins",
        Column("position", Integer, primary_key=True, autoincrement=False),
        Column("article", Text, nullable=False),
        Column("until", BigInteger),
    )
    op.create_table(
        "erasures",
        Column("number", _SERIAL, primary_key=True),
        Column("reader_hash", Text, nullable=False),
        Column("time", BigInteger, nullable=False),
        sqlite_autoincrement=True,
    )
    service = op.create_table(
        "service",
        Column("secret", Text, primary_key=True),
        *(Column(name, BigInteger) for name in ("logs_end", "shift", "started")),
    )
    op.bulk_insert(service, [{"secret": secrets.token_hex(32)}])

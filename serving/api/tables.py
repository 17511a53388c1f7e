"""The API's tables, in the registry's database. A change needs one of its migrations."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Table, Text

from serving.registry.schema import metadata

MICROSECONDS = 10**6
SHOWN, CLICK = "shown", "click"

_SERIAL = BigInteger().with_variant(Integer, "sqlite")

events = Table(
    "events",
    metadata,
    Column("number", _SERIAL, primary_key=True),  # in the order of commits
    Column("id", Text, unique=True),  # the sender's, so that a repeat counts once
    Column("reader", Text, nullable=False),  # empty if anonymous
    Column("article", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("time", BigInteger, nullable=False),  # microseconds, never after `arrived`
    Column("arrived", BigInteger, nullable=False),  # microseconds
    Column("list", Text),
    Column("pinned", Boolean, nullable=False),  # whether an editor put it in that list
    sqlite_autoincrement=True,
)

lists = Table(
    "lists",
    metadata,
    Column("id", Text, primary_key=True),
    Column("reader", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("time", BigInteger, nullable=False),  # microseconds
    Column("articles", JSON, nullable=False),
)

pins = Table(
    "pins",
    metadata,
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("article", Text, nullable=False),
    Column("until", BigInteger),  # seconds
)

erasures = Table(
    "erasures",
    metadata,
    Column("number", _SERIAL, primary_key=True),
    Column("reader_hash", Text, nullable=False),
    Column("time", BigInteger, nullable=False),  # microseconds
    sqlite_autoincrement=True,
)

# One row.
service = Table(
    "service",
    metadata,
    Column("secret", Text, primary_key=True),  # the key of `reader_hash`; it also names the root
    Column("logs_end", BigInteger),  # of the training logs that the events began with
    Column("shift", BigInteger),  # the seconds by which those logs were moved towards now
    Column("started", BigInteger),  # when the API first did
)

"""Ids in messages."""

from collections.abc import Collection
from itertools import islice

from serving.ids import unpack_id
from serving.terminal import printable


def list_ids(ids: Collection[str], most: int = 10) -> str:
    """The first few ids as their publisher spells them, and the number of the rest."""
    more = f" and {len(ids) - most:,} more" if len(ids) > most else ""
    return printable(unpack_id(", ".join(islice(ids, most)))) + more

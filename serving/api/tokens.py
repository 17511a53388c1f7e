"""List ids and cursors. Each carries its own state, so that any replica can read it."""

import base64
import uuid
import zlib
from collections.abc import Iterable, Sequence

from serving.api.bodies import ApiError

# A feed ends after so many articles.
MAX_FEED_LENGTH = 2000
_MAX_CURSOR_BYTES = 4 * 2**20


def new_list_id(pinned: Iterable[str]) -> str:
    """A random id, followed by a mark for each pinned article."""
    return "".join([uuid.uuid4().hex, *map(_mark, pinned)])


def was_pinned(article: str, list_id: str | None) -> bool:
    """Whether the list with this id had the article pinned."""
    return list_id is not None and _mark(article) in list_id


def write_cursor(seen: Sequence[str]) -> str | None:
    """A cursor that holds the ids of the pages so far, or None if the feed is at its limit."""
    if len(seen) >= MAX_FEED_LENGTH:
        return None
    return base64.urlsafe_b64encode(zlib.compress(" ".join(seen).encode())).decode()


def read_cursor(cursor: str | None) -> list[str]:
    """The ids of the pages before this one."""
    if not cursor:
        return []
    try:
        reader = zlib.decompressobj()
        seen = reader.decompress(base64.urlsafe_b64decode(cursor), _MAX_CURSOR_BYTES).decode()
        if reader.eof and seen.count(" ") < MAX_FEED_LENGTH:
            return seen.split(" ")
    except (ValueError, zlib.error):
        pass
    raise ApiError("cursor: no reply had this one. Send the last page's, or leave it out.")


def _mark(article: str) -> str:
    """The suffix that stands for a pinned article in a list's id."""
    return f"-{zlib.crc32(article.encode()):08x}"

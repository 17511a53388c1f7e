"""Escapes whitespace in article ids, for formats that separate ids with spaces.

Each whitespace character becomes its Unicode symbol, so `story 7` is written `story␣7`. Unlike
percent escapes, this leaves every other id as it is, a URL included, and is safe to apply twice.
"""

BLANKS, PICTURES = " \t\n\v\f\r", "␣␉␊␋␌␍"
_PACK, _UNPACK = str.maketrans(BLANKS, PICTURES), str.maketrans(PICTURES, BLANKS)


def pack_id(article: str) -> str:
    """Escape a publisher's id for MIND's files, the catalog and requests."""
    return article.strip(BLANKS).translate(_PACK)


def unpack_id(article: str) -> str:
    """Undo `pack_id`."""
    return article.translate(_UNPACK)

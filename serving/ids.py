"""Article ids that hold spaces, in formats that separate ids with spaces.

Each blank is written as Unicode's picture of it, so `story 7` travels as `story␣7`. Unlike percent
escapes, this leaves every other id as it is, a URL included, and doing it twice does no harm.
"""

BLANKS, PICTURES = " \t\n\v\f\r", "␣␉␊␋␌␍"
_PACK, _UNPACK = str.maketrans(BLANKS, PICTURES), str.maketrans(PICTURES, BLANKS)


def pack_id(article: str) -> str:
    """The publisher's id as MIND's files, the catalog and requests spell it."""
    return article.strip(BLANKS).translate(_PACK)


def unpack_id(article: str) -> str:
    """The id as its publisher spells it."""
    return article.translate(_UNPACK)

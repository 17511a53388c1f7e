"""Ids as tables spell them: numbers that passed through floats, and URLs."""

import re
from decimal import Decimal
from functools import cached_property
from urllib.parse import parse_qsl, unquote

import numpy as np
import pandas as pd

from components.data.own_logs.tables.table import Table
from serving.ids import pack_id

# The position of the reader or impression of an event that has none.
NOBODY = NO_IMPRESSION = -1
# Captures the host, path and query.
_URL = re.compile(r"(?i)(?:(?:https?:)?//)?(?:www\.)?([\w.:-]*)(/[^?#]*|)(?:\?([^#]*))?(?:#.*)?")
_TRACKING = re.compile(
    r"(?i)(?<=[?&])(?:(?:utm|mc|at|pk|mtm)_\w+|[a-z]{1,3}clid|[gw]braid|_ga|_gl|igshid)=[^&#]*&?"
)
_WHOLE_FLOAT = r"^(-?\d+)\.0+$"


def read_ids(table: Table, key: str) -> tuple[np.ndarray, pd.Series]:
    """Each row's position among a column's distinct ids, and the ids. Refuses rounded ones."""
    codes, ids = table.factorize(key)
    ids = ids.str.strip()
    advice = "in a spreadsheet or as a floating-point number. Export the ids again, as text."
    lost = ids.str.fullmatch(r"-?(?:\d[.,]\d+[eE]\+?\d+|\d[eE]\+\d+|(?:9\d{15}|\d{17,})[.,]0+)")
    table.refuse(lost.to_numpy()[codes], key, f"has lost digits, {advice}")
    is_long = ids.str.fullmatch(r"-?[1-9]\d{15,39}")
    long = ids[is_long][:1_000].str.lstrip("-").tolist()
    # Each digit past the fifteenth is evidence: a float or a spreadsheet keeps no more.
    if (
        sum(len(id_) - 15 for id_ in long) >= 6
        and all(map(_looks_rounded, long))
        and not table.form.exact_ids
    ):
        table.refuse(
            is_long.to_numpy()[codes],
            key,
            f"and the other long ids seem to have lost digits, {advice} If they are right, add "
            "--exact-ids.",
        )
    return codes, ids


def _looks_rounded(digits: str) -> bool:
    """Whether a long number seems to have lost digits in a float or a spreadsheet."""
    number = int(digits)
    as_float = number > 2**54 and number in (float(number), Decimal(repr(float(number))))
    return as_float or not digits[15:].strip("0")


def whole_numbers(ids: pd.Series) -> pd.Series:
    """Rewrite ids like `1000.0`, as pandas saves them, to `1000`, unless some have decimals."""
    if ids.str.fullmatch(r"\d+\.\d*[1-9]\d*").any():
        return ids
    return ids.str.replace(_WHOLE_FLOAT, r"\1", regex=True)


def article_ids(ids: pd.Series) -> pd.Series:
    """The ids under which articles are stored: packed, and without tracking parameters."""
    return whole_numbers(ids).map(lambda id_: pack_id(_without_tracking(id_))).astype(str)


def _without_tracking(url: str) -> str:
    """A URL without tracking parameters such as `utm_source`."""
    bare = _TRACKING.sub("", url)
    return url if bare == url else re.sub(r"[?&](?=#|$)", "", bare)


class ArticleMatcher:
    """Finds the article that an event means, by its id or by any spelling of its URL."""

    def __init__(self, articles: pd.DataFrame) -> None:
        self.ids = pd.Index(articles["id"])
        urls = pd.concat([articles["id"], articles["url"].map(_without_tracking).astype(str)])
        self._urls = urls[urls.str.contains("/", regex=False)]
        # Any parameter that no article's own URL has is taken for tracking.
        self._parameters = {
            name for url in self._urls for name, _ in parse_qsl(url.partition("?")[2])
        }

    def find(self, ids: pd.Series) -> np.ndarray:
        """Each id's position among the articles, or -1."""
        ids = ids.map(pack_id).astype(str)
        places = self.ids.get_indexer(ids)
        places[places < 0] = self.ids.get_indexer(
            ids[places < 0].str.replace(_WHOLE_FLOAT, r"\1", regex=True)
        )
        if (urls := (places < 0) & ids.str.contains("/", regex=False).to_numpy()).any():
            places[urls] = self._by_address.reindex(ids[urls].map(self._address), fill_value=-1)
        return places.astype(np.int32)

    @cached_property
    def _by_address(self) -> pd.Series:
        """Positions by address, with and without the host, unless two articles share it."""
        full = self._urls.map(self._address).astype(str)
        pairs = pd.concat([full, full.str.replace("^[^/]*", "", regex=True)]).rename("address")
        unique = pairs.reset_index().drop_duplicates().drop_duplicates("address", keep=False)
        return unique.set_index("address")["index"]

    def _address(self, url: str) -> str:
        """A URL without its scheme, `www.`, last slash, fragment and tracking parameters."""
        if not (parts := _URL.fullmatch(url)):
            return url
        host, path, query = parts.groups("")
        kept = sorted(pair for pair in parse_qsl(query) if pair[0] in self._parameters)
        return f"{host.lower()}/{unquote(path).strip('/')}?{kept}"

"""Text as databases and content management systems export it."""

import html
import re

import numpy as np
import pandas as pd

YES = ("1", "1.0", "true", "t", "yes", "y")
NO = ("0", "0.0", "false", "f", "no", "n")
# Far more than a model reads, and few enough for a line of `news.tsv`.
_MAX_CHARACTERS = 10_000
_NULL = (
    r"""\\+n|-+|""|''|#(?:value!|ref!|name\?|null!)"""
    r"|[\[(<#]?(?:null|none|nil|nan|nat|n[/.]?a\.?|undefined|not set|)[\])>]?"
)
_BREAKS = re.compile(" *[\x00-\x1f\x7f-\x9f\u2028\u2029][ \x00-\x1f]*")
# Only HTML's own names count, since a headline may have other words in angle brackets.
_INLINE = (
    "a|abbr|b|big|cite|code|del|em|font|i|ins|mark|nobr|o:p|path|q|s|small|span|strike|strong|sub"
    "|sup|svg|time|tt|u|wbr"
)
_BLOCK = (
    "article|aside|blockquote|body|br|center|d[dlt]|div|figcaption|figure|footer|h[1-6r]|header|html"
    "|iframe|img|li|[ou]l|p|picture|pre|section|source|table|t[dhr]|tbody|thead|video"
)
_ATTRIBUTES = r"""(?:\s[^<>=]*=(?:"[^"]*"|'[^']*'|[^<>"'])*)?\s*/?>"""
_INLINE_TAG = re.compile(rf"(?i)</?(?:{_INLINE}){_ATTRIBUTES}|<!\[CDATA\[|\]\]>")
_BLOCK_TAG = re.compile(rf"(?is)</?(?:{_BLOCK}){_ATTRIBUTES}|<!--.*?-->|<(script|style)\b.*?</\1>")
# With its semicolon, so that `R&D` and `?a=1&copy=2` stay as they are. Some are escaped twice.
_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|\w+;)")


def is_null(texts: pd.Series) -> np.ndarray:
    """Whether each text is empty, or one of the ways to write that, such as NULL or #N/A."""
    return np.asarray(texts.fillna("").str.fullmatch(_NULL, case=False), bool)


def plain_text(cells: pd.Series) -> pd.Series:
    """Each cell on one line and without HTML, or empty if it spells null."""
    texts = cells.fillna("").str[:_MAX_CHARACTERS]
    if (texts == r"\N").any():  # PostgreSQL's and MySQL's text format.
        texts = texts.str.replace(r"\\[nrt]|\\(\\)", lambda found: found[1] or " ", regex=True)
    marked = texts.str.contains("[>&\\\\\x00-\x1f\x7f-\x9f\u2028\u2029]")
    texts = texts.mask(marked, texts[marked].map(_without_markup)).str.strip().str.normalize("NFC")
    return texts.mask(is_null(texts), "")


def _without_markup(text: str) -> str:
    """Remove HTML tags and line breaks, and decode entities and escaped quotes."""
    text = _ENTITY.sub(_character, _without_tags(re.sub(r"""\\(["'])""", r"\1", text)))
    if re.search("</|/>|<br>", text):  # Feeds escape whole paragraphs of HTML.
        text = _without_tags(text)
    return _BREAKS.sub(" ", text)


def _without_tags(text: str) -> str:
    return _BLOCK_TAG.sub("\n", _INLINE_TAG.sub("", text)) if ">" in text else text


def _character(entity: re.Match[str]) -> str:
    """Decode one matched HTML entity. A non-breaking space becomes a plain one."""
    return html.unescape(f"&{entity[1]}").replace("\xa0", " ")

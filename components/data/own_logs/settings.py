"""How a publisher's tables are read and divided. Each field is a flag. Imports no pandas."""

import codecs
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from models.settings import Settings


class Column(NamedTuple):
    """A column that a table may have."""

    holds: str
    # Whether every file must have it.
    required: bool
    # What a header may call it when no flag says, best first. Case and punctuation do not count.
    names: tuple[str, ...]


def _column(holds: str, names: str, required: bool = False) -> Column:
    """Build a `Column` from its description and its space-separated header names."""
    return Column(holds, required, tuple(names.split()))


_ID_NAMES = "article_id news_id item_id content_id story_id"
EVENT_TABLE = {
    "user": _column(
        "the reader's id", "user_id user reader_id reader visitor_id user_pseudo_id", required=True
    ),
    "article": _column(
        "the article's id or URL", f"{_ID_NAMES} article item page_location page_url url"
    ),
    "time": _column(
        "when it happened",
        "timestamp event_time datetime time ts event_timestamp impression_time date",
        required=True,
    ),
    "date": _column("the day, if the time column has only the time of day", "date event_date day"),
    "impression": _column("the id of the list that was shown", "impression_id impression"),
    "shown": _column(
        "all the articles of a list, if a row is a whole list",
        "article_ids_inview inview shown_ids shown_articles candidates shown "
        "impressions impression",
    ),
    "clicked": _column(
        "whether it was clicked, or which articles of the list were",
        "article_ids_clicked clicked is_click click label event_type event action clicked_ids "
        "clicked_articles",
    ),
}
ARTICLE_TABLE = {
    "id": _column("the article's id", f"{_ID_NAMES} id article item url link", required=True),
    "title": _column("the headline", "title headline"),
    "category": _column("the section", "category_str category section"),
    "subcategory": _column("the subsection", "subcategory subsection"),
    "abstract": _column("the summary", "abstract summary teaser description subtitle"),
    "url": _column("the article's address", "url link permalink"),
    "tags": _column("its tags", "tags keywords topics"),
    "published": _column(
        "the publication time",
        "published_at publication_time published_time publish_time pub_time published "
        "publication_date pub_date published_date publish_date",
    ),
    "published_date": _column(
        "the day of publication, if that column has only the time of day",
        "publication_date pub_date published_date publish_date date",
    ),
    "public": _column("true, or false for a draft", "is_published published"),
    "updated": _column(
        "the time of this version", "updated updated_at modified_at last_modified_time"
    ),
    "deleted": _column("a flag or time of deletion", "deleted is_deleted deleted_at"),
}
# For each column of times, the one that may hold its days.
DAY_COLUMNS = {"time": "date", "published": "published_date"}
# The settings of `TableFormat` that each table may have its own flag for, as in --events-timezone.
PER_TABLE = ("encoding", "timezone", "date_order")


class TableFormat(Settings):
    """How one table is written, where its files do not show it."""

    table: Literal["events", "articles"] = "articles"
    # The header's name for a key of `EVENT_TABLE` or `ARTICLE_TABLE`.
    columns: dict[str, str] = {}
    encoding: str = Field("utf-8", description="of text files that are not UTF-8, such as cp1252")
    no_quoting: bool = Field(False, description="quotation marks in a CSV file are just text")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        None, description="dmy, mdy or ymd, for dates such as 01/02/2025"
    )
    timezone: str | None = Field(
        None, description="of times without an offset, such as Europe/Paris (default: UTC)"
    )
    exact_ids: bool = Field(
        False,
        description="take ids as they are: long ones that look rounded, .0 and tracking parameters",
    )
    flag_columns: tuple[str, ...] = Field(
        (),
        description="true-or-false columns of the articles that become tags, like paywalled, "
        "premium and sponsored",
    )

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding, such as cp1252 or utf-16") from None
        return codecs.lookup(name).name

    @field_validator("timezone")
    @classmethod
    def _known_timezone(cls, name: str | None) -> str | None:
        try:
            return name if name is None else ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone, such as Europe/Paris or UTC") from None


class ImportSettings(Settings):
    """What the events mean, and which of them go where."""

    click_values: tuple[str, ...] = Field(
        (), description="of the clicked column: a click (default: 1, true, yes, click)"
    )
    shown_values: tuple[str, ...] = Field(
        (), description="of the clicked column: shown, like 0, false, no and impression"
    )
    ignored_values: tuple[str, ...] = Field(
        (), description="of the clicked column: other kinds of event, such as share"
    )
    anonymous: tuple[str, ...] = Field((), description="user ids that stand for no one, such as 0")
    keep_bots: bool = Field(False, description="keep readers who have far more events than others")
    max_dropped: float = Field(
        0.5, ge=0, le=1, description="stop if a larger share of the events cannot be used"
    )
    dev_days: float | None = Field(
        None,
        ge=0,
        le=36_500,
        description="the newest days go to dev; 0 writes none (default: the newest tenth)",
    )
    keep_days: float | None = Field(
        None, gt=0, le=36_500, description="older events only fill histories (default: keep all)"
    )
    candidates: int = Field(
        8, ge=2, le=64, description="clicks only: the most candidates in an impression"
    )
    within_hours: float = Field(
        3, gt=0, le=8_760, description="clicks only: negatives were read this close to the click"
    )
    seed: int = Field(0, ge=0, description="clicks only: the same seed draws the same negatives")

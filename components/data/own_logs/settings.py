"""How a publisher's tables are read and divided. Each field is a flag. Imports no pandas."""

import codecs
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from models.settings import Settings


class Column(NamedTuple):
    holds: str
    required: bool
    # What a header may call it when no flag says, best first. Case and punctuation do not count.
    names: tuple[str, ...]


_ARTICLE_NAMES = ("article_id", "news_id", "item_id", "content_id", "story_id", "article", "item")
EVENT_TABLE = {
    "user": Column(
        "the reader's id", True, ("user_id", "user", "reader_id", "reader", "visitor_id")
    ),
    "article": Column("the article's id", True, _ARTICLE_NAMES),
    "time": Column(
        "when it happened", True, ("timestamp", "event_time", "datetime", "time", "ts", "date")
    ),
    "impression": Column(
        "the id of the list that was shown", False, ("impression_id", "impression")
    ),
    "clicked": Column(
        "whether it was clicked",
        False,
        ("clicked", "is_click", "click", "label", "event_type", "event", "action"),
    ),
}
ARTICLE_TABLE = {
    "id": Column("the article's id", True, (*_ARTICLE_NAMES[:5], "id", *_ARTICLE_NAMES[5:])),
    "title": Column("the headline", True, ("title", "headline")),
    "category": Column("the section", False, ("category", "section")),
    "subcategory": Column("the subsection", False, ("subcategory", "subsection")),
    "abstract": Column("the summary", False, ("abstract", "summary", "teaser", "description")),
    "url": Column("the article's address", False, ("url", "link", "permalink")),
    "tags": Column("the tags", False, ("tags", "keywords", "topics")),
    "published": Column(
        "the publication time",
        False,
        (
            "published",
            "published_at",
            "publication_time",
            "publication_date",
            "publish_time",
            "pub_date",
        ),
    ),
    "updated": Column("the time of this version", False, ("updated", "updated_at", "modified_at")),
    "deleted": Column("a flag or time of deletion", False, ("deleted", "is_deleted", "deleted_at")),
}


class TableFormat(Settings):
    """What a table does not say of itself."""

    # The header's name for a key of `EVENT_TABLE` or `ARTICLE_TABLE`.
    columns: dict[str, str] = {}
    encoding: str = Field("utf-8", description="of a CSV file, such as cp1252 or utf-16")
    no_quoting: bool = Field(False, description="quotation marks in a CSV file are just text")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        None, description="dmy, mdy or ymd, for dates such as 01/02/2025"
    )
    timezone: str | None = Field(
        None, description="of times without an offset, such as Europe/Paris (default: UTC)"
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

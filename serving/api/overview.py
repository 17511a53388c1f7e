"""What editors see in the console: the rising articles, and the pins."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from models.features.live.event_log import HOUR
from serving.api.replica import Replica
from serving.ids import unpack_id

RISING_COUNT = 20


def rising_articles(replica: Replica) -> list[dict[str, Any]]:
    """The published articles with most readers in the last ten minutes, and then in the hour."""
    now = int(replica.clock()) + 1
    numbers, _ = replica.activity.most_read(now, HOUR)
    numbers = numbers[replica.articles.is_public(replica.clock())[numbers]]
    clicks = replica.activity.log.clicks.by_article
    recent, hourly = clicks.count_within(numbers, np.full(len(numbers), now), [600, HOUR])
    return [
        _described(replica, numbers[row])
        | {"readers_10m": int(recent[row]), "readers_1h": int(hourly[row])}
        for row in np.lexsort((-hourly, -recent))[:RISING_COUNT]
    ]


def current_pins(replica: Replica) -> list[dict[str, Any]]:
    return [
        {
            "article": unpack_id(pin.article),
            "title": replica.articles.texts[replica.articles.find([pin.article])[0]].title,
            "position": pin.position,
            "until": pin.until and datetime.fromtimestamp(pin.until, UTC).isoformat(),
        }
        for pin in replica.pins
        if pin.until is None or pin.until > replica.clock()
    ]


def _described(replica: Replica, number: int) -> dict[str, Any]:
    text = replica.articles.texts[number]
    return {
        "id": unpack_id(text.id),
        "title": text.title,
        "category": text.category,
        "url": text.url,
    }

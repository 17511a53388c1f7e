"""From a request to the articles that its list may hold."""

from dataclasses import dataclass, field

import numpy as np

from models.features.live.event_log import HISTORY_DEPTH, Requests
from serving.api.activity import Activity
from serving.api.bodies import ApiError, RankBody, RecommendBody, SimilarBody
from serving.api.replica import Replica
from serving.api.tokens import read_cursor
from serving.ids import unpack_id

Asked = RecommendBody | RankBody


@dataclass
class Query:
    """One request, in article numbers."""

    body: Asked
    activity: Activity  # in which the reader has their number
    request: Requests  # of this one reader
    history: np.ndarray  # what the model reads, oldest first
    allowed: np.ndarray  # by article: public, unread, and passing the filters
    seen: list[str] = field(default_factory=list)  # the ids of earlier pages
    pins: dict[int, int] = field(default_factory=dict)  # articles by position


def read_query(body: Asked, replica: Replica, now: float) -> Query:
    """Turn a request into a `Query`: its reader's history, and the articles it may list."""
    articles, activity = replica.articles, replica.activity
    public = articles.is_public(now)[: len(activity.log.first_event)]
    # The next second, so that the reader's clicks of this one count.
    users, times = np.array([activity.reader_number(body.user)]), np.array([int(now) + 1])
    if body.history is None:
        clicks = activity.log.requests(users, times).history[0]
    else:
        clicks = articles.find(dict.fromkeys(reversed(body.history)))
    clicks = clicks[(clicks > 0) & (clicks < len(public))]  # newest first
    request = Requests(users, times, np.zeros((1, HISTORY_DEPTH), np.int32))
    request.history[0, : len(clicks)] = clicks[:HISTORY_DEPTH]
    query = Query(body, activity, request, clicks[public[clicks]][::-1], public)
    if isinstance(body, RecommendBody):
        query.allowed = public.copy()
        query.allowed[clicks] = query.allowed[activity.log.read_by(request)] = False
        _filter(query, body, replica, now)
    return query


def _filter(query: Query, body: RecommendBody, replica: Replica, now: float) -> None:
    """Apply the request's filters, cursor and pins to `query`, in place."""
    articles, allowed = replica.articles, query.allowed
    size = len(allowed)
    if body.categories:
        allowed &= articles.in_categories(body.categories)[:size]
    if body.tags:
        allowed &= articles.tagged(body.tags)[:size]
    if body.without_tags:
        allowed &= ~articles.tagged(body.without_tags)[:size]
    excluded = articles.find(body.exclude)
    allowed[excluded[excluded < size]] = False

    query.seen = read_cursor(body.cursor)
    taken = articles.find(query.seen).tolist()
    if isinstance(body, SimilarBody):
        taken.append(_source_of(body, replica, now))
        query.history = np.array(taken[-1:])
        # The shortlist's co-reads start from the latest click.
        query.request.history[0] = np.pad(query.history, (0, query.request.history.shape[1] - 1))
    elif not body.cursor:
        for pin in replica.pins:
            [number] = articles.find([pin.article])
            is_active = pin.position <= body.count and (pin.until is None or now < pin.until)
            if is_active and number < size and allowed[number] and number not in taken:
                query.pins[pin.position] = number
                taken.append(number)
    if taken:
        allowed &= ~np.isin(articles.story[:size], articles.story[taken])


def _source_of(body: SimilarBody, replica: Replica, now: float) -> int:
    """The number of the article that a `similar` request names; 404 unless it is public."""
    [number] = replica.articles.find([body.article])
    if not replica.articles.is_public(now)[number]:
        raise ApiError(
            f"article: {unpack_id(body.article)!r} is not a published article. "
            "Post it to /v1/articles first.",
            404,
        )
    return int(number)

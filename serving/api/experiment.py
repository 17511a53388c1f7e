"""A/B tests: which model a reader gets, and each model's click rate."""

import hashlib
import random
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sqlalchemy import Engine, case, func, select

from serving.api import tables


def assign(reader: str | None, shares: Mapping[str, float]) -> str:
    """The reader's model, the same on every replica. An anonymous request gets one at random."""
    names = sorted(shares)
    if len(names) == 1:
        return names[0]
    key = "\0".join([*names, reader or ""]).encode()  # Another test splits readers afresh.
    draw = int.from_bytes(hashlib.sha256(key).digest()[:6]) / 2**48 if reader else random.random()
    bounds = np.cumsum([shares[name] for name in names])
    return names[int(bounds.searchsorted(draw * bounds[-1], "right"))]


def click_rates(engine: Engine, since: float) -> list[dict[str, Any]]:
    """Each model's clicks for each place shown, in lists made from `since` (seconds) on.

    Pinned places, and lists without a reader, do not count. A clicked place counts as shown.
    """
    events, lists = tables.events.c, tables.lists.c
    clicked = func.max(case((events.kind == tables.CLICK, 1), else_=0))
    places = (
        select(lists.model, lists.reader, clicked.label("clicked"))
        .join_from(tables.events, tables.lists, events.list == lists.id)
        .where(lists.reader != "", events.reader != "", ~events.pinned)
        .where(lists.time >= int(since * tables.MICROSECONDS))
        .group_by(lists.model, lists.reader, lists.id, events.article)
        .subquery()
    )
    by_reader = select(places.c.model, func.count(), func.sum(places.c.clicked))
    with engine.connect() as database:
        rows = database.execute(by_reader.group_by(places.c.model, places.c.reader)).all()
    readers = pd.DataFrame(map(tuple, rows), columns=["model", "shown", "clicks"])
    return [
        {"model": model, **_rate(own["shown"].to_numpy(float), own["clicks"].to_numpy(float))}
        for model, own in readers.groupby("model")
    ]


def _rate(shown: np.ndarray, clicks: np.ndarray) -> dict[str, Any]:
    """The click rate, with a 95% interval that takes readers as the independent samples."""
    count, rate, interval = len(shown), clicks.sum() / shown.sum(), None
    if count > 1:
        error = np.linalg.norm(clicks - rate * shown) / shown.sum() * np.sqrt(count / (count - 1))
        margin = stdtrit(count - 1, 0.975) * error
        interval = [max(float(rate - margin), 0.0), min(float(rate + margin), 1.0)]
    totals = {"readers": count, "shown": int(shown.sum()), "clicks": int(clicks.sum())}
    return totals | {"click_rate": float(rate), "interval": interval}

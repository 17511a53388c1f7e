"""The default rules, which turn a scored shortlist into the list that a reader gets."""

from collections import Counter

import numpy as np


def apply_rules(
    articles: np.ndarray,
    scores: np.ndarray,
    count: int,
    stories: np.ndarray,
    categories: np.ndarray | None,
) -> np.ndarray:
    """The best `count` of `articles` with no story twice and no category over half, best first.

    A category takes more only if nothing else is left. `stories` and `categories` are indexed by
    article number; category 0 has no limit, and None lifts all limits, for a request that names
    its categories. Articles that were read or are not published never reach a shortlist.
    """
    ranked = articles[np.argsort(-scores, kind="stable")]
    limit = max(count // 2, 1)
    chosen: list[int] = []
    taken, sizes = set[int](), Counter[int]()
    for limited in (True, False):
        for place, article in enumerate(ranked.tolist()):
            if len(chosen) == count:
                break
            category = 0 if categories is None else categories[article]
            if stories[article] in taken or (limited and category and sizes[category] >= limit):
                continue
            chosen.append(place)
            taken.add(stories[article])
            sizes[category] += 1
    return ranked[sorted(chosen)]

"""The lists that readers would have been given, from scored shortlists."""

import numpy as np
import pandas as pd

from components.data.evaluation.impressions import id_lists
from components.data.replay.events import Replay
from serving.lists.rules import apply_rules
from serving.lists.stories import story_numbers

SHORTLISTS_FILE = "shortlists.parquet"
LIST_SIZE = 10


class ListMaker:
    """Applies the default rules to the articles of a replay."""

    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        self.stories = story_numbers(replay.articles["title"])
        self.categories = replay.articles["category"].to_numpy()

    def lists(
        self, candidates: pd.Series, scores: np.ndarray, rules: bool = True
    ) -> list[np.ndarray]:
        """The best articles of each shortlist. `scores` are those of all of them, end to end."""
        ids, counts = id_lists(candidates)
        bounds = np.cumsum(counts)[:-1]
        labels = (self.stories, self.categories) if rules else (np.arange(len(self.stories)), None)
        return [
            apply_rules(articles, own, LIST_SIZE, *labels)
            for articles, own in zip(
                np.split(self.replay.numbers(ids), bounds), np.split(scores, bounds), strict=True
            )
        ]

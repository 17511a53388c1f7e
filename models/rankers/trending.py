"""The baseline for live models."""

from models.encoded import Tensor
from models.features.live.trending import trending_scores
from models.live_ranker import LiveRanker


class Trending(LiveRanker):
    """The most clicked articles of the last hour, the same for every reader. It learns nothing."""

    def signal_scores(self, task: str, signals: Tensor, present: Tensor) -> Tensor:
        return trending_scores(signals)

"""The model that knows what is new and what people are reading, on top of any content model."""

from collections.abc import Collection
from typing import Any

import numpy as np
from keras import ops

from models.encoded import Tensor
from models.features.live.signals import SIGNALS
from models.fitting.list_fitting import fit_lists
from models.fitting.settings import TrainSettings
from models.fitting.signal_lists import RANK, RECOMMEND, SignalLists
from models.layers.live.signal_network import SignalNetwork
from models.live_ranker import LiveRanker
from models.settings import LiveSettings

SIZE = 32
# By task. A shortlist is ten times as long as a shown list, so its network is smaller, and it
# takes a share of the epochs.
NETWORKS, DEPTH, EPOCH_SHARE = (
    {RANK: 3, RECOMMEND: 1},
    {RANK: 2, RECOMMEND: 1},
    {RANK: 1, RECOMMEND: 0.34},
)


class Live(LiveRanker):
    """The mean score of a few `SignalNetwork`s, fitted separately for each task.

    A network that learned from shown lists has never seen the articles that the site left out, and
    is of no use for choosing among them.
    """

    def __init__(self, settings: LiveSettings, tasks: Collection[str], **kwargs: Any) -> None:
        super().__init__(settings, tasks, **kwargs)
        self.networks = {
            task: [
                SignalNetwork(len(SIGNALS), SIZE, DEPTH[task], settings.dropout)
                for _ in range(NETWORKS[task])
            ]
            for task in self.tasks
        }

    def signal_scores(self, task: str, signals: Tensor, present: Tensor) -> Tensor:
        return ops.mean(ops.stack([each(signals, present) for each in self.networks[task]]), axis=0)

    def fit_signals(
        self, task: str, lists: SignalLists, settings: TrainSettings, seed: int
    ) -> list[float]:
        sample = lists.signals[:: 1 + len(lists.signals) // 200_000]
        for network in self.networks[task]:
            network.adapt(sample)
        epochs = int(np.ceil(settings.epochs * EPOCH_SHARE[task]))
        settings = settings.model_copy(update={"epochs": epochs})
        return fit_lists(self.networks[task], lists, settings, seed)

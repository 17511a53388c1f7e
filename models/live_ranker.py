"""The interface of the models that score a list from its signals and a content model's scores."""

from collections.abc import Collection
from typing import Any

import numpy as np
from keras import ops

from models.encoded import Tensor
from models.fitting.settings import TrainSettings
from models.fitting.signal_lists import TASKS, SignalLists
from models.fitting.softmax_regression import fit_softmax_regression
from models.layers.base import Layer
from models.layers.live.signal_network import centred

# Where the weights of the signals and of the standardised content scores start, and how firmly a
# few held-out clicks are kept from moving them.
_PRIOR, _L2_PENALTY = np.array([1.0, 0.2]), np.array([20.0, 20.0])
# The content model is the slow part, so it scores only the best of a shortlist by their signals.
CONTENT_SHORTLIST = 24


class LiveRanker(Layer):
    """A weighted sum of `signal_scores` and a content model's scores, with weights for each task.

    A task is `"rank"`, ordering a list that is shown whole, or `"recommend"`, choosing from a
    shortlist. `tasks` are those that the logs have lists for. The first stands in for a missing
    one: logs that hold only clicks have no shown lists.
    """

    def __init__(self, settings: Any, tasks: Collection[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.settings, self.tasks = settings, tuple(tasks)
        self.mix = self.add_weight((len(TASKS), 2), "zeros", trainable=False, name="mix")
        self.mix.assign(np.tile([1.0, 0.0], (len(TASKS), 1)))

    def signal_scores(self, task: str, signals: Tensor, present: Tensor) -> Tensor:
        """Score candidates from their signals, for the task `"rank"` or `"recommend"`.

        `signals` is `[lists, candidates, SIGNALS]`, and `present` is false for padding. The result
        is `[lists, candidates]`.
        """
        raise NotImplementedError

    def fit_signals(
        self, task: str, lists: SignalLists, settings: TrainSettings, seed: int
    ) -> list[float]:
        """Train `signal_scores` on labelled lists, and return the loss of each epoch.

        `task` is `"rank"` or `"recommend"`. This default, for a model with no weights, does
        nothing.
        """
        return []

    def fit_mix(
        self, task: str, held_out: SignalLists, signal: np.ndarray, content: np.ndarray
    ) -> None:
        """Fit the weights of the `signal` and `content` scores, on lists new to both models.

        A content model's scores for its own training clicks are too good, and would get too much
        weight. `content` is centred within each list.
        """
        scale = np.array([1.0, 1 / content.std() if content.std() > 1e-9 else 0.0])
        parts = np.stack([signal, content], axis=1) * scale
        weights = fit_softmax_regression(
            lambda weights: parts @ weights,
            lambda gradient: gradient @ parts,
            held_out.labels,
            held_out.counts,
            impression_weights=np.ones(len(held_out.counts)),
            prior=_PRIOR,
            l2_penalty=_L2_PENALTY,
            lower=np.zeros(2),
        )
        mix = self.mix.numpy()
        mix[TASKS.index(task)] = weights * scale
        self.mix.assign(mix)

    def mix_for(self, task: str) -> list[Tensor]:
        """The weights of the signal score and of the content score, for `rank` or `recommend`."""
        return ops.unstack(self.mix[TASKS.index(self._fitted(task))])

    def score_list(self, task: str, signals: Tensor) -> Tensor:
        """One list's scores from its `[candidates, SIGNALS]` alone, with their weight applied."""
        present = ops.ones(ops.shape(signals)[:1], "bool")
        scores = self.signal_scores(self._fitted(task), signals[None], present[None])
        return self.mix_for(task)[0] * scores[0]

    def content_term(self, task: str, content: Tensor, scored: Tensor) -> Tensor:
        """What the content model's `[lists, candidates]` scores add to `score_list`'s.

        A candidate that it has not `scored` counts as average, so a story can be ranked on its
        signals before any export has its text.
        """
        return self.mix_for(task)[1] * centred(content, scored)

    def _fitted(self, task: str) -> str:
        """`task` if the model was trained for it, or else the task that it was trained for."""
        return task if task in self.tasks else self.tasks[0]

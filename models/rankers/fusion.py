"""The recommended model: `similarity`, plus a linear blend of signals and a neural residual."""

from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops

from models.architectures import FusionSettings
from models.encoded import Encoded, Tensor, take
from models.fitting.impressions import Impressions
from models.fitting.interest_projection import fit_interest_projection
from models.fitting.softmax_regression import fit_softmax_regression
from models.inference.encoding import for_each_article, in_chunks, join
from models.layers.fusion.neural_residual import NeuralResidual
from models.layers.fusion.signal_blend import (
    INTEREST_SIZE,
    LOWER_BOUNDS,
    SIGNALS,
    SIMILARITY_WEIGHTS,
    SignalBlend,
)
from models.layers.fusion.title_embedding import word_ids
from models.layers.linear import l2_normalise
from models.packing import pack
from models.ranker import Scored, TrainingContext
from models.rankers.similarity import Similarity
from models.settings import ENTITY_SIZE, Sizes

# Ids are in order of frequency, so the most frequent values get a one-hot column.
ONE_HOT_SIZES = {"category": 32, "subcategory": 128}
# The norm of each other field's vector. The title embedding's is 1.
FIELD_NORM = 0.3
# L2 penalties on the distance from the initial weights; see `fit_softmax_regression`.
SIGNAL_PENALTY, BIAS_PENALTY, TRUST_PENALTY = 15.0, 50.0, 100.0
# An impression's weight in the fit halves this many times from the newest to the oldest.
HALVINGS = 4
FOLDS = 5
_IMPRESSIONS_AT_ONCE = 64


class Fusion(Similarity):
    """Scores `similarity + trust[0] * (blend - similarity) + trust[1] * neural`.

    Each part is fitted to the residual of the parts before it. The two weights in `trust` are then
    fitted on the validation split, with a prior of 1 for the blend and 0 for the neural part.
    """

    settings_type = FusionSettings
    features = ("title", "abstract", "category", "subcategory", "entities")

    def __init__(self, settings: FusionSettings, sizes: Sizes, **kwargs: Any) -> None:
        super().__init__(settings, sizes, **kwargs)
        size = self.title_embedding.size
        fields = size + sizes.word_size + ENTITY_SIZE + sum(ONE_HOT_SIZES.values())
        self.blend = SignalBlend(size, fields, dtype="float32")
        self.neural = NeuralResidual(
            sizes.word_size, size, fields, settings.selected, settings.threshold, settings.dropout
        )
        self.trust = self.add_weight((2,), "ones", dtype="float32", autocast=False, name="trust")

    def fields(self, articles: dict[str, Any]) -> Tensor:
        """Concatenate the title embedding and a vector for each other field, zeros if missing."""
        abstract = articles["abstract"]
        others = [
            self.title_embedding.bag_of_words(self.words(abstract.words, training=False), abstract),
            l2_normalise(ops.sum(ops.cast(articles["entities"], "float32"), axis=1)),
            *(tf.one_hot(articles[name] - 1, count) for name, count in ONE_HOT_SIZES.items()),
        ]
        scaled = (FIELD_NORM * field for field in others)
        return ops.concatenate([self.embeddings(articles), *scaled], axis=1)

    def encode_articles(self, articles: dict[str, Any], training: bool = False) -> Encoded:
        fields, title = self.fields(articles), articles["title"]
        encoded = self._encode_for_blend(articles, fields)
        vectors = self.words(title.words, training=training)
        return encoded | self.neural.encode(vectors, title, encoded["embedding"], fields, training)

    def encode_reader(
        self, history: Encoded, mask: Tensor, users: Tensor, training: bool = False
    ) -> Encoded:
        return self.blend.prepare(history, mask) | self.neural.prepare(history, mask)

    def score(self, reader: Encoded, candidates: Encoded, training: bool = False) -> Scored:
        signals, weights = self.blend.signals(reader, candidates)
        similarity, gain = self.blend(signals, candidates["embedding"])
        neural = self.neural.scores(reader, candidates)
        return Scored(similarity + self.trust[0] * gain + self.trust[1] * neural, weights)

    def learn(self, context: TrainingContext) -> None:
        """Fit `similarity`, then the blend, then the neural part, then `trust`."""
        super().learn(context)
        self._fit_blend(context.sample)
        given = self.settings.refinement_trust
        if given != 0:
            context.descend(self.neural.trainable_variables + self.words.trainable_variables)
        if context.held_out is None:
            self.trust.assign([1.0, given])
        else:
            self.fit_trust(context.held_out, context.score_held_out())
        trust = [round(float(each), 3) for each in self.trust.numpy()]
        meaning = "are the weights of the fitted signals and of the neural part"
        context.report("trust", trust, meaning)

    def _encode_for_blend(self, articles: dict[str, Any], fields: Tensor) -> Encoded:
        """Encode articles with only what `SignalBlend` reads."""
        ids = word_ids(articles["title"])
        return {name: articles[name] for name in ONE_HOT_SIZES} | {
            "embedding": fields[:, : self.title_embedding.size],
            "interest": self.blend.interests(fields),
            "word_ids": ids,
            "idf": ops.take(self.title_embedding.idf, ids),
        }

    def _fit_blend(self, sample: Impressions) -> None:
        """Fit the interest projection, and fit the blend's weights on cross-fitted signals.

        In a publisher's logs a click is part of its reader's later histories, so a projection
        fitted on them leaks the label. Each reader's signals therefore come from a projection that
        was fitted on other readers.
        """
        fields = for_each_article(self.fields, sample.articles)
        table = self._encode_all_for_blend(sample.articles)
        history, folds = np.asarray(sample.history), sample.readers % FOLDS
        signals = np.empty((len(sample.labels), len(SIGNALS)), np.float32)
        for fold in np.unique(folds):
            own = folds == fold
            self._fit_projection(fields, history[~own])
            table["interest"] = self.blend.interests(fields)
            signals[np.repeat(own, sample.counts)] = self._signals_from(table, sample.subset(own))
        self._fit_projection(fields, history)
        self._fit_weights(sample, signals, table["embedding"].numpy())

    def _fit_projection(self, fields: np.ndarray, history: np.ndarray) -> None:
        """Fit the blend's interest projection to these histories, if there are enough."""
        if projection := fit_interest_projection(fields, history, INTEREST_SIZE):
            centre, kernel = projection
            self.blend.interest_centre.assign(centre)
            self.blend.interest_kernel.assign(kernel)

    def _fit_weights(
        self, sample: Impressions, signals: np.ndarray, embeddings: np.ndarray
    ) -> None:
        """Fit the signals' weights and the article bias together, as one vector in that order."""
        shown, rows = np.unique(sample.candidates.values, return_inverse=True)
        embeddings = embeddings[shown].astype(float)
        # Standardised, so that one penalty suits all signals. A rare one may hardly vary.
        stddev = np.maximum(signals.std(axis=0), 0.01)
        signals = (signals / stddev).astype(float)
        count, split, size = len(sample.counts), len(SIGNALS), self.title_embedding.size
        weights = fit_softmax_regression(
            lambda weights: signals @ weights[:split] + (embeddings @ weights[split:])[rows],
            lambda slopes: np.append(slopes @ signals, np.bincount(rows, slopes) @ embeddings),
            sample.labels,
            sample.counts,
            impression_weights=0.5 ** (HALVINGS * np.arange(count)[::-1] / count),
            prior=np.append(SIMILARITY_WEIGHTS * stddev, np.zeros(size)),
            l2_penalty=np.repeat([SIGNAL_PENALTY, BIAS_PENALTY], [split, size]),
            lower=np.append(LOWER_BOUNDS, np.full(size, -np.inf)),
        )
        self.blend.signal_weights.assign(weights[:split] / stddev)
        self.blend.bias_kernel.assign(weights[split:])

    def fit_trust(self, held_out: Impressions, scores: np.ndarray) -> None:
        """Fit `trust` on `held_out`. `scores` are the model's while both weights are 1."""
        given = self.settings.refinement_trust
        signals, embeddings = self.signals(held_out)
        similarity, gain = map(
            np.asarray, self.blend(signals, embeddings[held_out.candidates.values])
        )
        parts = np.stack([gain, scores - similarity - gain], axis=1).astype(float)
        trust = fit_softmax_regression(
            lambda trust: similarity + parts @ trust,
            lambda slopes: slopes @ parts,
            held_out.labels,
            held_out.counts,
            impression_weights=np.ones(len(held_out.counts)),
            prior=np.array([1.0, 0.0]),
            l2_penalty=np.full(2, TRUST_PENALTY),
            lower=np.array([0, given or 0]),
            upper=np.array([np.inf, np.inf if given is None else given]),
        )
        self.trust.assign(trust)

    def signals(self, impressions: Impressions) -> tuple[np.ndarray, np.ndarray]:
        """Return the signals of each candidate, and the title embedding of each article."""
        table = self._encode_all_for_blend(impressions.articles)
        return self._signals_from(table, impressions), table["embedding"].numpy()

    def _encode_all_for_blend(self, articles: dict[str, Tensor]) -> Encoded:
        """Run `_encode_for_blend` over unpacked features in chunks, and join the results."""
        chunks = map(pack, in_chunks(articles))
        return join([self._encode_for_blend(chunk, self.fields(chunk)) for chunk in chunks])

    def _signals_from(self, table: Encoded, impressions: Impressions) -> np.ndarray:
        """Compute `[candidates, SIGNALS]`, given the impressions' encoded articles in `table`."""

        @tf.function(autograph=False)
        def signals(table: Encoded, start: Tensor) -> Tensor:
            """Compute the signals of one batch of impressions, from number `start` on."""
            span = slice(start, start + _IMPRESSIONS_AT_ONCE)
            history, shown = impressions.history[span], impressions.candidates[span].to_tensor(-1)
            reader = self.blend.prepare(take(table, tf.maximum(history, 0)), history >= 0)
            padded, _ = self.blend.signals(reader, take(table, tf.maximum(shown, 0)))
            return padded[shown >= 0]

        starts = tf.range(0, len(impressions.counts), _IMPRESSIONS_AT_ONCE)
        return np.concatenate([signals(table, start) for start in starts])

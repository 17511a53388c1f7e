"""The recommended model: `similarity`, plus as much learning as the data supports."""

from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops

from models.architectures import FusionSettings
from models.encoded import Encoded, Tensor, take
from models.fitting.click_fitting import fit_clicks
from models.fitting.impressions import Impressions
from models.fitting.interest_projection import taste_map
from models.inference.encoding import for_each_article, in_parts, join
from models.layers.fusion.evidence import (
    LEAST_BLEND,
    SIGNALS,
    SIMILARITY_BLEND,
    TASTE_SIZE,
    Evidence,
)
from models.layers.fusion.gist import word_ids
from models.layers.fusion.refinement import Refinement
from models.layers.linear import unit
from models.packing import pack
from models.ranker import Scored, TrainingContext
from models.rankers.similarity import Similarity
from models.settings import ENTITY_SIZE, Sizes

# Ids number the commonest first, and only so many get a column of their own.
COLUMNS = {"category": 32, "subcategory": 128}
# The length of each other field's vector, beside a gist of length 1.
FIELD_LENGTH = 0.3
# How firmly weights are held at their start; see `fit_clicks`.
BLEND_STIFFNESS, APPEAL_STIFFNESS, TRUST_STIFFNESS = 15.0, 50.0, 100.0
# News goes stale: an impression's importance halves this often, from the newest to the oldest.
HALVINGS = 4
FOLDS = 5
_IMPRESSIONS_AT_ONCE = 64


class Fusion(Similarity):
    """`similarity + trust[0] * (evidence - similarity) + trust[1] * refinement`.

    Each part is fitted to what the ones before it leave unexplained. Held-out clicks then decide
    how far to trust each: the evidence unless they speak against it, and the refinement only as
    far as they speak for it.
    """

    settings_type = FusionSettings
    features = ("title", "abstract", "category", "subcategory", "entities")

    def __init__(self, settings: FusionSettings, sizes: Sizes, **kwargs: Any) -> None:
        super().__init__(settings, sizes, **kwargs)
        gist = self.gist.size
        fields = gist + sizes.word_size + ENTITY_SIZE + sum(COLUMNS.values())
        self.evidence = Evidence(gist, fields, dtype="float32")
        self.refinement = Refinement(
            sizes.word_size, gist, fields, settings.selected, settings.threshold, settings.dropout
        )
        self.trust = self.add_weight((2,), "ones", dtype="float32", autocast=False, name="trust")

    def fields(self, articles: dict[str, Any]) -> Tensor:
        """`[articles, size]`: the gist, then every other field. A missing one is zeros."""
        abstract = articles["abstract"]
        others = [
            self.gist.bag(self.words(abstract.words, training=False), abstract),
            unit(ops.sum(ops.cast(articles["entities"], "float32"), axis=1)),
            *(tf.one_hot(articles[name] - 1, count) for name, count in COLUMNS.items()),
        ]
        return ops.concatenate([self.gists(articles), *(FIELD_LENGTH * x for x in others)], axis=1)

    def encode_articles(self, articles: dict[str, Any], training: bool = False) -> Encoded:
        fields, title = self.fields(articles), articles["title"]
        encoded = self._for_evidence(articles, fields)
        vectors = self.words(title.words, training=training)
        return encoded | self.refinement.encode(vectors, title, encoded["gist"], fields, training)

    def encode_reader(
        self, history: Encoded, mask: Tensor, users: Tensor, training: bool = False
    ) -> Encoded:
        return self.evidence.prepare(history, mask) | self.refinement.prepare(history, mask)

    def score(self, reader: Encoded, candidates: Encoded, training: bool = False) -> Scored:
        signals, weights = self.evidence.signals(reader, candidates)
        similarity, gain = self.evidence(signals, candidates["gist"])
        refinement = self.refinement.scores(reader, candidates)
        return Scored(similarity + self.trust[0] * gain + self.trust[1] * refinement, weights)

    def learn(self, course: TrainingContext) -> None:
        super().learn(course)
        self._fit_evidence(course.sample)
        given = self.settings.refinement_trust
        if given != 0:
            course.descend(self.refinement.trainable_variables + self.words.trainable_variables)
        if course.held_out is None:
            self.trust.assign([1.0, given])
        else:
            self.fit_trust(course.held_out, course.score_held_out())
        trust = [round(float(each), 3) for each in self.trust.numpy()]
        course.note("trust", trust, "are the weights of the fitted signals and of the neural part")

    def _for_evidence(self, articles: dict[str, Any], fields: Tensor) -> Encoded:
        ids = word_ids(articles["title"])
        return {name: articles[name] for name in COLUMNS} | {
            "gist": fields[:, : self.gist.size],
            "taste": self.evidence.tastes(fields),
            "word_ids": ids,
            "rarity": ops.take(self.gist.rarity, ids),
        }

    def _fit_evidence(self, sample: Impressions) -> None:
        """The blend sees each reader through a taste that was fitted on other readers.

        In a publisher's logs a click joins its reader's later histories. A taste fitted on those
        has seen the answer, and the blend would trust it too far.
        """
        fields = for_each_article(self.fields, sample.articles)
        table = self._evidence_table(sample.articles)
        history, folds = np.asarray(sample.history), sample.readers % FOLDS
        signals = np.empty((len(sample.labels), SIGNALS), np.float32)
        for fold in np.unique(folds):
            own = folds == fold
            self._fit_taste(fields, history[~own])
            table["taste"] = self.evidence.tastes(fields)
            signals[np.repeat(own, sample.counts)] = self._signals_in(table, sample.only(own))
        self._fit_taste(fields, history)
        self._fit_blend(sample, signals, table["gist"].numpy())

    def _fit_taste(self, fields: np.ndarray, history: np.ndarray) -> None:
        if taste := taste_map(fields, history, TASTE_SIZE):
            self.evidence.taste_centre.assign(taste[0])
            self.evidence.taste_kernel.assign(taste[1])

    def _fit_blend(self, sample: Impressions, signals: np.ndarray, gists: np.ndarray) -> None:
        shown, rows = np.unique(sample.candidates.values, return_inverse=True)
        gists = gists[shown].astype(float)
        # On one scale, so that one stiffness suits them all. The floor is for a signal so rare
        # that it hardly varies.
        spread = np.maximum(signals.std(axis=0), 0.01)
        signals = (signals / spread).astype(float)
        count = len(sample.counts)
        weights = fit_clicks(
            lambda weights: signals @ weights[:SIGNALS] + (gists @ weights[SIGNALS:])[rows],
            lambda slopes: np.append(slopes @ signals, np.bincount(rows, slopes) @ gists),
            sample.labels,
            sample.counts,
            importance=0.5 ** (HALVINGS * np.arange(count)[::-1] / count),
            prior=np.append(SIMILARITY_BLEND * spread, np.zeros(self.gist.size)),
            stiffness=np.repeat([BLEND_STIFFNESS, APPEAL_STIFFNESS], [SIGNALS, self.gist.size]),
            least=np.append(LEAST_BLEND, np.full(self.gist.size, -np.inf)),
        )
        self.evidence.blend.assign(weights[:SIGNALS] / spread)
        self.evidence.appeal.assign(weights[SIGNALS:])

    def fit_trust(self, held_out: Impressions, scores: np.ndarray) -> None:
        """`scores` are the whole model's, with full trust."""
        given = self.settings.refinement_trust
        signals, gists = self.signals(held_out)
        similarity, gain = map(
            np.asarray, self.evidence(signals, gists[held_out.candidates.values])
        )
        parts = np.stack([gain, scores - similarity - gain], axis=1).astype(float)
        trust = fit_clicks(
            lambda trust: similarity + parts @ trust,
            lambda slopes: slopes @ parts,
            held_out.labels,
            held_out.counts,
            importance=np.ones(len(held_out.counts)),
            prior=np.array([1.0, 0.0]),
            stiffness=np.full(2, TRUST_STIFFNESS),
            least=np.array([0, given or 0]),
            most=np.array([np.inf, np.inf if given is None else given]),
        )
        self.trust.assign(trust)

    def signals(self, impressions: Impressions) -> tuple[np.ndarray, np.ndarray]:
        """The signals of each candidate, and the gist of each article."""
        table = self._evidence_table(impressions.articles)
        return self._signals_in(table, impressions), table["gist"].numpy()

    def _evidence_table(self, articles: dict[str, Tensor]) -> Encoded:
        parts = map(pack, in_parts(articles))
        return join([self._for_evidence(part, self.fields(part)) for part in parts])

    def _signals_in(self, table: Encoded, impressions: Impressions) -> np.ndarray:
        @tf.function(autograph=False)
        def signals(table: Encoded, start: Tensor) -> Tensor:
            span = slice(start, start + _IMPRESSIONS_AT_ONCE)
            history, shown = impressions.history[span], impressions.candidates[span].to_tensor(-1)
            reader = self.evidence.prepare(take(table, tf.maximum(history, 0)), history >= 0)
            padded, _ = self.evidence.signals(reader, take(table, tf.maximum(shown, 0)))
            return padded[shown >= 0]

        starts = tf.range(0, len(impressions.counts), _IMPRESSIONS_AT_ONCE)
        return np.concatenate([signals(table, start) for start in starts])

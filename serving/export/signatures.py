"""The four signatures of the serving contract, for any ranker."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import tensorflow as tf

from models.encoded import Encoded, Tensor, take
from models.features.featuriser import Featuriser
from models.features.history import newest_clicks
from models.inference.encoding import join, select
from models.inference.scoring import ArticlesAt, Scorer, score_readers
from models.two_tower import TwoTower
from serving.export.encoded_catalog import RETRIEVAL, EncodedCatalog, find, is_withdrawn
from serving.export.requests import find_sent, first_error, parse_articles, split_ids, without
from serving.export.shortlist import shortlists
from serving.settings import MAX_CANDIDATES, MAX_HISTORY, ServingSettings

LOWEST = tf.float32.min
Outputs = dict[str, Tensor]


class Request(NamedTuple):
    """Ids or rows, `[readers, (items)]`. A reader with an error has none."""

    history: tf.RaggedTensor
    candidates: tf.RaggedTensor
    error: Tensor


class Signatures:
    """Each public method is a signature; every input is a string for each reader."""

    def __init__(
        self,
        catalog: EncodedCatalog,
        featuriser: Featuriser,
        encode: Callable[[dict[str, Tensor]], Encoded],
        scorer: Scorer,
        retriever: TwoTower | None,
        settings: ServingSettings,
    ) -> None:
        self.catalog, self.featuriser = catalog, featuriser
        self.encode, self.scorer = encode, scorer
        self.retriever, self.settings = retriever, settings

    def serving_default(self, user: Tensor, history: Tensor, candidates: Tensor) -> Outputs:
        return self._rank(user, self._in_catalog(_read(history, candidates)))

    def explain(self, user: Tensor, history: Tensor, candidates: Tensor) -> Outputs:
        request = self._in_catalog(_read(history, candidates))
        outputs = self._rank(user, request, explain=True)
        _, listing = self.catalog.read()
        clicks = tf.maximum(newest_clicks(request.history), 0)
        # The placeholder that stands in for an empty history is nobody's reason.
        weights = outputs["weights"][:, :, : tf.shape(clicks)[1]]
        return outputs | {
            "weights": tf.where(clicks[:, None] > 0, weights, 0.0),
            "click_ids": tf.gather(listing["ids"], clicks),
            "click_titles": tf.gather(listing["titles"], clicks),
            "click_count": tf.math.count_nonzero(clicks, axis=1, dtype=tf.int32),
            "titles": tf.gather(listing["titles"], request.candidates.to_tensor()),
        }

    def rank_with_articles(
        self, user: Tensor, history: Tensor, candidates: Tensor, articles: Tensor
    ) -> Outputs:
        encoded, listing = self.catalog.read()
        sent = parse_articles(articles)
        request = _read(history, candidates, sent.error)
        # Sent articles are numbered after the catalog's rows.
        first_sent = tf.size(listing["ids"])
        bounds = tf.searchsorted(sent.readers, tf.range(tf.size(articles, tf.int64) + 1))

        def rows_of(ids: tf.RaggedTensor) -> tf.RaggedTensor:
            place = find_sent(sent, ids)
            own = (place >= 0) & ~is_withdrawn(listing, ids.values)
            return ids.with_values(tf.where(own, first_sent + place, find(listing, ids.values)))

        def articles_of(reader: Tensor) -> ArticlesAt:
            """Encodes what this reader sent, once, after a placeholder."""
            first, end = bounds[reader], bounds[reader + 1]
            fresh = self.encode({name: texts[first:end] for name, texts in sent.columns.items()})

            def articles_at(rows: Tensor) -> Encoded:
                own = rows >= first_sent
                from_catalog = select(encoded, tf.where(own, 0, rows))
                from_reader = select(fresh, tf.where(own, rows - first_sent - first + 1, 0))
                order = tf.range(tf.size(rows)) + tf.where(own, tf.size(rows), 0)
                return take(join([from_catalog, from_reader]), order)

            return articles_at

        rows = Request(rows_of(request.history), rows_of(request.candidates), request.error)
        return self._rank(user, rows, articles_of)

    def recommend(self, user: Tensor, history: Tensor, category: Tensor) -> Outputs:
        assert self.retriever is not None
        encoded, listing = self.catalog.read()
        request = self._in_catalog(_read(history, tf.zeros_like(history)))
        clicks = tf.maximum(newest_clicks(request.history), 0)
        vectors = tf.cast(tf.gather(encoded[RETRIEVAL], clicks), tf.float32)
        queries = self.retriever.readers(vectors, clicks > 0)
        pool = self.catalog.pool_vectors.value()
        shortlist = shortlists(
            listing, pool, queries, request.history, category, self.settings.shortlist
        )
        shortlist = without(shortlist, request.error != "")

        ranked = self._rank(user, request._replace(candidates=shortlist))
        width = tf.minimum(self.settings.recommendations, tf.shape(ranked["scores"])[1])
        scores, places = tf.math.top_k(ranked["scores"], width)
        rows = tf.gather(shortlist.to_tensor(), places, batch_dims=1)
        shortlisted = shortlist.with_values(tf.gather(listing["ids"], shortlist.values))
        return {
            "ids": tf.gather(listing["ids"], rows),
            "titles": tf.gather(listing["titles"], rows),
            "scores": scores,
            "shortlist": tf.strings.reduce_join(shortlisted, axis=1, separator=" "),
            "count": tf.minimum(ranked["count"], width),
            "error": request.error,
        }

    def _in_catalog(self, request: Request) -> Request:
        _, listing = self.catalog.read()
        history, candidates = (ids.with_values(find(listing, ids.values)) for ids in request[:2])
        return Request(history, candidates, request.error)

    def _rank(
        self,
        user: Tensor,
        request: Request,
        articles_of: Callable[[Tensor], ArticlesAt] | None = None,
        explain: bool = False,
    ) -> Outputs:
        encoded, _ = self.catalog.read()
        candidates = request.candidates
        scores, *weights = score_readers(
            self.scorer,
            articles_of or (lambda _: partial(select, encoded)),
            newest_clicks(request.history),
            self.featuriser.users(user),
            candidates,
            explain,
        )
        known = candidates.to_tensor() > 0
        outputs = {
            "scores": tf.where(known, candidates.with_values(scores).to_tensor(), LOWEST),
            "known": known,
            "count": tf.cast(candidates.row_lengths(), tf.int32),
            "error": request.error,
        }
        if explain:
            padded = candidates.with_values(weights[0]).to_tensor()
            outputs["weights"] = tf.where(known[..., None], padded, 0.0)
        return outputs


def _read(history: Tensor, candidates: Tensor, *errors: Tensor) -> Request:
    history_ids, history_error = split_ids(history, "history", MAX_HISTORY)
    candidate_ids, candidate_error = split_ids(candidates, "candidates", MAX_CANDIDATES)
    error = first_error(history_error, candidate_error, *errors)
    return Request(without(history_ids, error != ""), without(candidate_ids, error != ""), error)

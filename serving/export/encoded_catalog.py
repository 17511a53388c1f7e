"""The encoded articles inside an export.

The catalog is nothing but resizable variables, and the export carries the function that encodes
articles for it. So a new catalog needs a new checkpoint only: no model code, and no new graph.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from models.encoded import WORDS, Encoded, Tensor
from models.inference.encoding import ARTICLES_AT_ONCE, join, select
from models.settings import ARTICLE_COLUMNS
from serving.export.categories import category_keys
from serving.lists.stories import story_numbers

# The retriever's vector for an article, in float16, beside what the ranker encodes.
RETRIEVAL = "retrieval"
# The name in the graph of each variable that only look-ups and the retriever read.
LISTING = "listing"
# A reply can repeat a title thousands of times, so the copy kept for replies is cut to this.
TITLE_CHARACTERS = 1_000


class EncodedCatalog(tf.Module):
    """The variables that hold the articles: their vectors (`encoded`) and the rest (`listing`).

    Row 0 is the placeholder article, which also stands for "unknown".
    """

    def __init__(self, placeholder: Encoded) -> None:
        super().__init__()
        self.encoded = {
            name: _resizable(values, LISTING if name == RETRIEVAL else "encoded")
            for name, values in placeholder.items()
        }
        listing = _listing({name: [] for name in (*ARTICLE_COLUMNS, "current")}, [], ())
        self.listing = {name: _resizable(values, LISTING) for name, values in listing.items()}
        if RETRIEVAL in placeholder:
            self.pool_vectors = _resizable(tf.cast(placeholder[RETRIEVAL][:0], tf.float32), LISTING)


def read(variables: Mapping[str, tf.Variable]) -> dict[str, Tensor]:
    """Read each variable as a tensor. Gathering from a variable makes later reads copy it."""
    return {name: variable.value() for name, variable in variables.items()}


def find(listing: Mapping[str, Tensor], ids: Tensor) -> Tensor:
    """The catalog row of each of `ids`; 0 for an unknown one."""
    place = tf.searchsorted(listing["hashes"][:-1], _hashes(ids))
    rows = tf.gather(listing["rows_by_hash"], place)
    return tf.where(tf.gather(listing["ids"], rows) == ids, rows, 0)


def is_withdrawn(listing: Mapping[str, Tensor], ids: Tensor) -> Tensor:
    return is_among(_hashes(ids), listing["withdrawn"])


def is_among(values: Tensor, sorted_others: Tensor) -> Tensor:
    """For each of `values`, whether it occurs in `sorted_others`."""
    first, after = (tf.searchsorted(sorted_others, values, side) for side in ("left", "right"))
    return after > first


def load_catalog(
    catalog: Any, encode: Callable[..., Encoded], articles: Any, withdrawn: Collection[str] = ()
) -> int:
    """Make `catalog` hold exactly `articles`, and return how many it lacked and encoded.

    `articles` is a data frame of `ARTICLE_COLUMNS`, `current` and, for a live model, `news_time`.
    `encode` takes the first of those and returns a table that starts with the placeholder.
    """
    articles = articles[~articles["id"].isin(withdrawn)]
    columns = {name: articles[name].to_numpy(object) for name in ARTICLE_COLUMNS}
    text = tf.strings.join([tf.constant(values, tf.string) for values in columns.values()], "\t")
    digests = _hashes(text).numpy()
    before = {name: variable.numpy() for name, variable in catalog.listing.items()}
    _, kept_rows, kept = np.intersect1d(before["digests"], digests, return_indices=True)
    # In the order that they had, so that an unchanged catalog is equal to the one before.
    kept = kept[np.argsort(kept_rows)]
    added = np.setdiff1d(np.arange(len(articles)), kept)

    order = np.concatenate([kept, added])
    listing = _listing(articles.iloc[order], digests[order], withdrawn)
    if len(added) or len(kept) < len(before["digests"]):
        rows = np.concatenate([[0], np.sort(kept_rows) + 1]).astype(np.int32)
        old = read(catalog.encoded)
        parts = [select(old, rows)]
        for start in range(0, len(added), ARTICLES_AT_ONCE):
            chunk = added[start : start + ARTICLES_AT_ONCE]
            part = encode({name: tf.constant(values[chunk]) for name, values in columns.items()})
            parts.append({name: v if name == WORDS else v[1:] for name, v in part.items()})
        for name, values in join(parts).items():
            catalog.encoded[name].assign(values)
    # An export of an earlier format has fewer variables.
    for name, variable in catalog.listing.items():
        variable.assign(listing[name])
    if RETRIEVAL in catalog.encoded:
        pool = tf.gather(catalog.encoded[RETRIEVAL].value(), listing["pool"])
        catalog.pool_vectors.assign(tf.cast(pool, tf.float32))
    return len(added)


def _listing(articles: Any, digests: Any, withdrawn: Collection[str]) -> dict[str, Tensor]:
    """The articles' ids, titles and categories, the indexes into them, and the withdrawn ids."""
    ids, categories = (tf.constant(["", *articles[name]]) for name in ("id", "category"))
    titles = tf.constant(["", *(title[:TITLE_CHARACTERS] for title in articles["title"])])
    keys, numbers = tf.unique(category_keys(categories))
    hashes = _hashes(ids).numpy()
    pool = np.flatnonzero(articles["current"]) + 1
    stories = np.zeros(len(hashes), np.int64)
    stories[pool] = story_numbers(title.decode() for title in titles.numpy()[pool])
    times = (
        articles["news_time"].fillna(0) if "news_time" in articles else np.zeros(len(hashes) - 1)
    )
    return {
        "ids": ids,
        "titles": titles,
        "categories": categories,
        "category_keys": keys,  # the first is the empty one
        "category_numbers": numbers,  # each row's place in `category_keys`
        "digests": tf.constant(digests, tf.int64),  # of rows 1 onwards
        "hashes": tf.constant(np.sort(hashes)),
        "rows_by_hash": tf.constant(np.argsort(hashes), tf.int32),
        "pool": tf.constant(pool, tf.int32),
        "stories": tf.constant(stories),  # meaningful only for rows in the pool
        "news_times": tf.constant(np.append(0, np.asarray(times, np.int64))),
        "withdrawn": tf.constant(np.unique(_hashes(tf.constant(list(withdrawn), tf.string)))),
    }


def _hashes(texts: Tensor) -> Tensor:
    return tf.strings.to_hash_bucket_fast(texts, 2**63 - 1)


def _resizable(values: Tensor, name: str) -> tf.Variable:
    """A frozen variable whose number of rows can change."""
    return tf.Variable(values, trainable=False, name=name, shape=[None, *values.shape[1:]])

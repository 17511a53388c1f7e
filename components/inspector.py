"""Inspector: what a trained ranker looks at, for a sample of readers. It keeps no reader's id."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from components.data.evaluation.files import INSPECTION_FILE, write_figures
from components.data.splits import Split, merge_articles, read_shard
from components.data.trained import load_ranker, load_vocabulary
from models.features.featuriser import Featuriser
from models.features.history import newest_clicks
from models.features.tokenizer import split_words
from models.packing import pack
from models.ranker import Batch, Ranker, Scored
from models.settings import ARTICLE_COLUMNS, TITLE_LENGTH

SHARDS, READERS, READERS_PER_CALL = 4, 128, 32
# The profile over history positions needs only a few candidates a reader.
PROFILE_CANDIDATES = 4
EXAMPLES, RECOMMENDATIONS, REASONS = 3, 3, 5


def inspector(
    *,
    trained: Path,
    train: Path,
    transformed: Path,
    text: Path,
    split: Path,
    refit: bool,
    out: Path,
) -> None:
    splits = [Split(train), Split(split)]
    vocabulary = load_vocabulary(train, transformed, text, splits[1:], refit)
    ranker = load_ranker(trained, vocabulary)
    probe = Probe(ranker, Featuriser(vocabulary, ranker.features), merge_articles(splits))
    write_figures(out / INSPECTION_FILE, inspect(probe, sample_readers(splits[1])))


class Probe:
    """Calls a ranker on impressions, outside an export, where its diagnostics can be seen."""

    def __init__(self, ranker: Ranker, featuriser: Featuriser, articles: pd.DataFrame) -> None:
        self.ranker, self.featuriser = ranker, featuriser
        self.articles = articles.set_index("id", drop=False)

    def __call__(self, impressions: pd.DataFrame) -> tuple[Scored, np.ndarray, np.ndarray]:
        """The ranker's answer, and the titles of the clicks and candidates along its axes.

        Every impression must have as many candidates.
        """
        histories = [each.split() for each in impressions["history"]]
        candidates = [each.split() for each in impressions["candidates"]]
        mentioned = {name for names in histories + candidates for name in names}
        table = self.articles[self.articles.index.isin(mentioned)]
        row = {name: number for number, name in enumerate(table.index, 1)}

        def rows(lists: list[list[str]]) -> tf.RaggedTensor:
            return tf.ragged.constant([[row.get(n, 0) for n in ids] for ids in lists], tf.int32)

        columns = {name: tf.constant(table[name].tolist()) for name in ARTICLE_COLUMNS}
        batch = Batch(
            pack(self.featuriser.table(columns)),
            newest_clicks(rows(histories)),
            self.featuriser.users(tf.constant(impressions["user"].tolist())),
            rows(candidates).to_tensor(),
            tf.range(len(impressions)),
        )
        scored = tf.nest.map_structure(np.asarray, self.ranker.call(batch))
        titles = np.array([None, *table["title"]], object)
        return scored, titles[np.maximum(batch.history, 0)], titles[batch.candidates.numpy()]


def sample_readers(split: Split) -> pd.DataFrame:
    """One impression each of readers who have a history; the same for every model."""
    shards = split.shards[:: -(-len(split.shards) // SHARDS)]
    impressions = pd.concat(map(read_shard, shards)).sample(frac=1, random_state=0)
    repeated = impressions["user"].duplicated() & (impressions["user"] != "")
    return impressions[(impressions["history"] != "") & ~repeated].head(READERS)


def inspect(probe: Probe, readers: pd.DataFrame) -> dict[str, Any]:
    # Readers with more clicks and candidates than are shown make the better examples.
    clicks, candidates = (readers[name].str.count(" ") + 1 for name in ("history", "candidates"))
    suitability = clicks.clip(upper=2 * REASONS) * candidates.between(2 * RECOMMENDATIONS, 60)
    chosen = np.argsort(-suitability.to_numpy(), kind="stable")[:EXAMPLES]
    answers = [probe(readers.iloc[[row]]) for row in chosen]
    selects = any("informativeness" in scored.diagnostics for scored, _, _ in answers)
    return {
        "examples": [
            _example(*answer, readers["labels"].iloc[row])
            for row, answer in zip(chosen, answers, strict=True)
        ],
        "informativeness": _profile(probe, readers) if selects else [],
        "readers": len(readers),
    }


def _example(
    scored: Scored, clicks: np.ndarray, candidates: np.ndarray, labels: str
) -> dict[str, Any]:
    clicks, candidates = clicks[0], candidates[0]
    mask = np.not_equal(clicks, np.array(None))
    order = np.argsort(-scored.scores[0], kind="stable")
    best = order[0]
    weights = np.where(mask, scored.click_weights[0, best], 0)
    reasons = [click for click in np.argsort(-weights, kind="stable") if weights[click]][:REASONS]
    example = {
        "history_length": int(mask.sum()),
        "candidates": len(candidates),
        "recommendations": [
            {"title": candidates[each], "clicked": labels[each : each + 1] == "1"}
            for each in order[:RECOMMENDATIONS]
        ],
        "reasons": [
            {"title": clicks[each], "position": int(each) + 1, "weight": float(weights[each])}
            for each in reasons
        ],
    }
    if reasons and "word_matches" in scored.diagnostics:
        rated = np.asarray(scored.diagnostics.get("informativeness", scored.click_weights))
        selection = rated[0, best]
        titles = tf.constant([clicks[np.nanargmax(selection)], candidates[best]])
        down, across = (
            [word.decode() for word in words[:TITLE_LENGTH]]
            for words in split_words(titles).to_list()
        )
        matches = scored.diagnostics["word_matches"][0, best, : len(down), : len(across)]
        if matches.size:
            example["words"] = {"click": down, "candidate": across, "matches": matches.tolist()}
    return example


def _profile(probe: Probe, readers: pd.DataFrame) -> list[dict[str, Any]]:
    """Informativeness at each position of the history; 1 is the newest click."""
    # Drawn at random, since some logs list the clicked candidates first.
    random = np.random.default_rng(0)
    drawn = [random.choice(each.split(), PROFILE_CANDIDATES) for each in readers["candidates"]]
    readers = readers.assign(candidates=[" ".join(ids) for ids in drawn])
    tables = []
    for start in range(0, len(readers), READERS_PER_CALL):
        scored, clicks, _ = probe(readers.iloc[start : start + READERS_PER_CALL])
        values = scored.diagnostics["informativeness"]
        mask = np.broadcast_to(np.not_equal(clicks, np.array(None))[:, None], values.shape)
        table = {
            "position": np.nonzero(mask)[2] + 1,
            "value": values[mask].astype(float),
            "selected": scored.click_weights[mask] != 0,
        }
        tables.append(pd.DataFrame(table))
    by_position = pd.concat(tables).groupby("position", as_index=False)
    return by_position.agg(
        mean=("value", "mean"),
        deviation=("value", "std"),
        selected=("selected", "mean"),
        samples=("value", "size"),
    ).to_dict("records")

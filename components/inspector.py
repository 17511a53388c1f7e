"""Inspector: example rankings and click weights for the report. It stores no reader's id."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from components.data.article_table import ArticleTable
from components.data.evaluation.files import INSPECTION_FILE, write_figures
from components.data.splits import Split, merge_articles, read_shard
from components.data.trained import load_ranker, load_vocabulary
from models.features.featuriser import Vocabulary
from models.features.tokenizer import split_words
from models.ranker import Ranker, Scored
from models.settings import TITLE_LENGTH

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
    """Score a sample of the readers of `split`, and write what `inspect` finds."""
    splits = [Split(train), Split(split)]
    vocabulary = load_vocabulary(train, transformed, text, splits[1:], refit)
    ranker = load_ranker(trained, vocabulary)
    readers, articles = sample_readers(splits[1]), merge_articles(splits)
    mentioned = " ".join([*readers["history"], *readers["candidates"]]).split()
    scorer = DiagnosticScorer(ranker, vocabulary, articles[articles["id"].isin(mentioned)])
    write_figures(out / INSPECTION_FILE, inspect(scorer, readers))


class DiagnosticScorer:
    """Calls a ranker directly, since an export does not return its diagnostics."""

    def __init__(self, ranker: Ranker, vocabulary: Vocabulary, articles: pd.DataFrame) -> None:
        self.ranker = ranker
        self.table = ArticleTable(articles, vocabulary, ranker.features)
        self.titles = np.array([None, *articles["title"]], object)

    def __call__(self, impressions: pd.DataFrame) -> tuple[Scored, np.ndarray, np.ndarray]:
        """Return the ranker's output, and the titles of the clicks and candidates along its axes.

        All impressions must have the same number of candidates. Padding has the title None.
        """
        users, clicked, shown = (
            tf.constant(impressions[name].tolist()) for name in ("user", "history", "candidates")
        )
        history, candidates = self.table.histories(clicked), self.table.rows(shown).to_tensor()
        batch = self.table.batch(
            history, self.table.featuriser.users(users), candidates, tf.range(len(impressions))
        )
        scored = tf.nest.map_structure(np.asarray, self.ranker.call(batch))
        return scored, self.titles[np.maximum(history, 0)], self.titles[candidates.numpy()]


def sample_readers(split: Split) -> pd.DataFrame:
    """Sample one impression each from readers who have a history; the same for every model."""
    shards = split.shards[:: -(-len(split.shards) // SHARDS)]
    impressions = pd.concat(map(read_shard, shards)).sample(frac=1, random_state=0)
    repeated = impressions["user"].duplicated() & (impressions["user"] != "")
    return impressions[(impressions["history"] != "") & ~repeated].head(READERS)


def inspect(scorer: DiagnosticScorer, readers: pd.DataFrame) -> dict[str, Any]:
    """Return a few example rankings and, for a model with a selector, its profile by position."""
    # Readers with more clicks and candidates than are shown make the better examples.
    clicks, candidates = (readers[name].str.count(" ") + 1 for name in ("history", "candidates"))
    suitability = clicks.clip(upper=2 * REASONS) * candidates.between(2 * RECOMMENDATIONS, 60)
    chosen = np.argsort(-suitability.to_numpy(), kind="stable")[:EXAMPLES]
    answers = [scorer(readers.iloc[[row]]) for row in chosen]
    selects = any("informativeness" in scored.diagnostics for scored, _, _ in answers)
    return {
        "examples": [
            _example(*answer, readers["labels"].iloc[row])
            for row, answer in zip(chosen, answers, strict=True)
        ],
        "informativeness": _informativeness_by_position(scorer, readers) if selects else [],
        "readers": len(readers),
    }


def _example(
    scored: Scored, clicks: np.ndarray, candidates: np.ndarray, labels: str
) -> dict[str, Any]:
    """Describe one impression: its top candidates, and the clicks that weigh most for the first."""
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


def _informativeness_by_position(
    scorer: DiagnosticScorer, readers: pd.DataFrame
) -> list[dict[str, Any]]:
    """Summarise the informativeness at each position of the history; 1 is the newest click."""
    # Drawn at random, since some logs list the clicked candidates first.
    random = np.random.default_rng(0)
    drawn = [random.choice(each.split(), PROFILE_CANDIDATES) for each in readers["candidates"]]
    readers = readers.assign(candidates=[" ".join(ids) for ids in drawn])
    tables = []
    for start in range(0, len(readers), READERS_PER_CALL):
        scored, clicks, _ = scorer(readers.iloc[start : start + READERS_PER_CALL])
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

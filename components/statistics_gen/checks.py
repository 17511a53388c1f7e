"""What is wrong with a set of splits: errors that stop a run, and warnings for its report."""

import unicodedata
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import pandas as pd

from components.data.mind.lines import quote
from components.data.splits import Split
from models.errors import InputError

_FEW_IMPRESSIONS = 200


def check_splits(splits: dict[str, Split]) -> None:
    """Raise for splits that cannot be trained on, or used together."""
    if not splits["train"].summary.labelled:
        raise InputError(
            "The behaviors.tsv of data.train has no labels: its candidates do not end in -1 or -0. "
            "Train on a labelled split, such as MINDsmall_train, and give this one as data.test."
        )
    titles = {name: split.articles(["id", "title"]) for name, split in splits.items()}
    for one, other in combinations(titles, 2):
        _check_same_edition(one, other, titles[one].merge(titles[other], on="id"))


def _check_same_edition(one: str, other: str, shared: pd.DataFrame) -> None:
    """Raise if most ids that two splits share have different titles, as MIND's editions do."""
    changed = shared[shared["title_x"] != shared["title_y"]]
    changed = changed[changed["title_x"].map(_letters) != changed["title_y"].map(_letters)]
    if len(changed) > max(1, len(shared) / 2):
        id_, before, after = map(quote, changed.iloc[0])
        raise InputError(
            f"data.{one} and data.{other} come from different editions: {len(changed):,} of the "
            f"{len(shared):,} ids that their news.tsv files share have different titles ({id_} is "
            f"{before} in one and {after} in the other). MIND's editions (demo, small, large) use "
            "the same ids for different articles: take all splits from one."
        )


def _letters(title: str) -> str:
    """A title without its case, accents, spaces and punctuation."""
    folded = unicodedata.normalize("NFKD", title.upper().casefold())
    return "".join(filter(str.isalnum, folded))


def find_warnings(described: dict[str, dict[str, Any]]) -> list[str]:
    """List warnings about the data, given each split's figures in `statistics.json`."""
    warnings: list[str] = []
    for name, figures in described.items():
        if name != "train":
            warnings.extend(_warnings_against_train(name, figures, described["train"]))
        warnings.extend(_split_warnings(name, figures))
    return warnings


def _warnings_against_train(
    name: str, figures: dict[str, Any], train: dict[str, Any]
) -> Iterator[str]:
    """Yield warnings about a dev or test split, such as that it overlaps train in time."""
    if figures["first_time"] <= train["last_time"]:
        yield (
            f"{name} overlaps or precedes train: it starts at {figures['first_time']}, and train "
            f"ends at {train['last_time']}. Its metrics will be too high; split by time."
        )
    if (coverage := figures["vocabulary_coverage"]) is not None and coverage < 0.5:
        yield (
            f"Only {coverage:.0%} of the words in the titles of {name} occur in train. "
            "Check that both are in one language."
        )
    if name == "dev" and not figures["labelled"]:
        yield "dev has no labels, so it gets predictions and no metrics."
    if figures["labelled"]:
        measured = figures["impressions"] - figures["one_label_impressions"]
        if measured < _FEW_IMPRESSIONS:
            yield f"{name} has only {measured} impressions to measure: its metrics are noisy."


def _split_warnings(name: str, figures: dict[str, Any]) -> Iterator[str]:
    """Yield warnings about one split on its own, such as missing histories or titles."""
    if missing := figures["missing_history_clicks"]:
        share = missing / (missing + figures["history_clicks"])
        advice = " Check that it came with this behaviors.tsv." if share > 0.5 else ""
        yield (
            f"{missing:,} history clicks in {name} ({share:.1%}) are on articles that news.tsv "
            f"lacks, and are ignored.{advice}"
        )
    if (cold := figures["cold_reader_share"]) > 0.5:
        yield f"{cold:.0%} of the impressions in {name} have no history to personalise by."
    if (share := figures["busiest_user_share"]) > max(0.05, 10 / figures["users"]):
        yield (
            f"One user has {share:.0%} of the impressions in {name}. If it is a bot or a shared "
            "id, remove its rows: they weigh on training and metrics."
        )
    if one_label := figures.get("one_label_impressions"):
        yield (
            f"{one_label:,} impressions in {name} have only clicks, or none, and are left out of "
            "training and metrics."
        )
    if empty := figures["empty_titles"]:
        yield f"{empty:,} articles in {name} have no words in their title."
    if (coverage := figures["entity_coverage"]) is not None and coverage < 0.5:
        yield (
            f"Only {coverage:.0%} of the entities mentioned in {name} have a vector in an "
            "entity_embedding.vec. Models ignore the others."
        )

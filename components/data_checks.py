"""What is wrong with a set of splits: errors that stop a run, and warnings for its report."""

from collections.abc import Iterator
from typing import Any

from components.splits import Split, merge_articles
from models.errors import InputError

_FEW_IMPRESSIONS = 200


def check_splits(splits: dict[str, Split]) -> None:
    """Raise for splits that cannot be trained on, or used together."""
    if not splits["train"].summary.labelled:
        raise InputError(
            "The behaviors.tsv of data.train has no labels: its candidates do not end in -1 or -0. "
            "Train on a labelled split, such as MINDsmall_train, and give this one as data.test."
        )
    merge_articles(splits.values())


def find_warnings(described: dict[str, dict[str, Any]]) -> list[str]:
    """`described` holds each split's figures in `statistics.json`."""
    warnings = []
    for name, figures in described.items():
        if name != "train":
            warnings.extend(_against_train(name, figures, described["train"]))
        warnings.extend(_on_its_own(name, figures))
    return warnings


def _against_train(name: str, figures: dict[str, Any], train: dict[str, Any]) -> Iterator[str]:
    if figures["first_time"] <= train["last_time"]:
        yield (
            f"{name} overlaps or precedes train: it starts at {figures['first_time']}, and train "
            f"ends at {train['last_time']}. Its metrics will flatter the models; split by time."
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


def _on_its_own(name: str, figures: dict[str, Any]) -> Iterator[str]:
    if missing := figures["missing_history_clicks"]:
        share = missing / (missing + figures["history_clicks"])
        advice = " Check that it came with this behaviors.tsv." if share > 0.5 else ""
        yield (
            f"{missing:,} history clicks in {name} ({share:.1%}) are on articles that its news.tsv "
            f"lacks, and are passed over.{advice}"
        )
    if (cold := figures["cold_reader_share"]) > 0.5:
        yield f"{cold:.0%} of the impressions in {name} have no history to personalise by."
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
            "entity_embedding.vec. Models pass over the others."
        )

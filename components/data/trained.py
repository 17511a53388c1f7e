"""The files that TextEmbedder, Trainer and Retriever leave, and the models that they add up to."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from components.data.splits import Fitted, Split, merge_entities
from components.data.text.stored_encoder import StoredEncoder
from models.architectures import ranker_class, settings_class
from models.features.featuriser import Vocabulary
from models.ranker import Ranker
from models.settings import RankerSettings
from models.two_tower import TwoTower
from serving.files import check_format

FORMAT_VERSION = 1


def save_words(
    out: Path, words: Sequence[str], vectors: np.ndarray, pretrained: bool, encoder: Path | None
) -> None:
    """`encoder` is EncoderStore's folder. It is noted relative to `out`, so a root can be moved."""
    relative = encoder and os.path.relpath(encoder.resolve(), out.resolve())
    listed = {"words": list(words), "pretrained": pretrained, "encoder": relative}
    (out / "words.json").write_text(json.dumps(listed))
    np.savez(out / "vectors.npz", vectors=vectors)


def load_words(text: Path) -> Vocabulary:
    """The part of the vocabulary that TextEmbedder makes."""
    listed = json.loads((text / "words.json").read_text())
    with np.load(text / "vectors.npz") as stored:
        vectors = stored["vectors"]
    sentences = StoredEncoder(text / listed["encoder"]) if listed["encoder"] else None
    return Vocabulary(listed["words"], vectors, listed["pretrained"], sentences=sentences)


def load_vocabulary(
    train: Path, transformed: Path, text: Path, others: Sequence[Split] = (), refit: bool = False
) -> Vocabulary:
    """The splits `others` add only the vectors of their entities.

    Click counts leave out the validation split, whose labels they would give away, unless `refit`.
    """
    fitted = Fitted(transformed)
    return replace(
        load_words(text),
        categories=fitted.categories,
        subcategories=fitted.subcategories,
        users=fitted.users,
        clicks=fitted.clicks(with_validation=refit),
        entities=merge_entities([Split(train), *others]),
    )


def new_ranker(architecture: str, settings: RankerSettings, vocabulary: Vocabulary) -> Ranker:
    """A built ranker with the vocabulary's word vectors, and otherwise untrained."""
    ranker = ranker_class(architecture)(settings, vocabulary.sizes)
    ranker.build()
    if hasattr(ranker, "words"):
        ranker.words.table.assign(vocabulary.word_vectors)
    return ranker


def stored_variables(ranker: Ranker) -> list[keras.Variable]:
    """All of a ranker's state, but for a frozen word table, which TextEmbedder already stores."""
    table: Any = ranker.words.table if hasattr(ranker, "words") else None
    return [each for each in ranker.variables if each is not table or each.trainable]


def save_ranker(ranker: Ranker, architecture: str, out: Path) -> None:
    description = {
        "format": FORMAT_VERSION,
        "architecture": architecture,
        "settings": ranker.settings.model_dump(mode="json"),
    }
    (out / "ranker.json").write_text(json.dumps(description, indent=2))
    np.savez(out / "weights.npz", *(variable.numpy() for variable in stored_variables(ranker)))


def load_ranker(trained: Path, vocabulary: Vocabulary) -> Ranker:
    description = json.loads((trained / "ranker.json").read_text())
    check_format(trained, description["format"], FORMAT_VERSION)
    architecture = description["architecture"]
    settings = settings_class(architecture)(**description["settings"])
    ranker = new_ranker(architecture, settings, vocabulary)
    with np.load(trained / "weights.npz") as stored:
        for variable, values in zip(stored_variables(ranker), stored.values(), strict=True):
            variable.assign(values)
    return ranker


def load_retriever(folder: Path, vocabulary: Vocabulary) -> TwoTower:
    towers = new_towers(vocabulary)
    with np.load(folder / "weights.npz") as stored:
        for weight, values in zip(towers.trainable_weights, stored.values(), strict=True):
            weight.assign(values)
    return towers


def new_towers(vocabulary: Vocabulary) -> TwoTower:
    towers = TwoTower(vocabulary.sizes.words, vocabulary.sizes.categories)
    towers.set_word_vectors(vocabulary)
    return towers

"""Small articles, a vocabulary for them, and untrained rankers and exports."""

import json
from functools import cache

import keras
import numpy as np
import pandas as pd
import pytest

from models.architectures import ranker_class, settings_class
from models.features.featuriser import FIRST_WORD, Vocabulary
from models.two_tower import TwoTower
from serving.export.build import export
from serving.settings import ServingSettings
from tests.serving.export.stock_ops import unsupported_ops

WORDS = [f"word{number}" for number in range(60)]
CATEGORIES = ["sports", "finance", "travel"]
ENTITIES = [f"Q{number}" for number in range(12)]
# A shortlist shorter than the pool of 90, so that the retriever matters.
SERVING = ServingSettings(shortlist=30)


@cache
def make_articles(count=120):
    """N0 to N119, with titles of 1 to 23 words. All but the first 30 are current."""
    random = np.random.default_rng(0)

    def text(length):
        return " ".join(random.choice([*WORDS, "unseen", "novel"], length))

    def entities(length):
        return json.dumps(
            [{"WikidataId": id_} for id_ in random.choice([*ENTITIES, "Q99"], length)]
        )

    return pd.DataFrame(
        {
            "id": f"N{number}",
            "category": CATEGORIES[number % 3],
            "subcategory": f"sub{number % 5}",
            "title": text(1 + number * 7 % 23),
            "abstract": text(number * 11 % 60),
            "title_entities": entities(number % 4),
            "abstract_entities": entities(number % 6),
            "current": number >= 30,
        }
        for number in range(count)
    )


@cache
def make_vocabulary():
    random = np.random.default_rng(1)
    return Vocabulary(
        words=WORDS,
        word_vectors=random.normal(0, 0.3, (FIRST_WORD + len(WORDS) + 64, 24)).astype("float32"),
        categories=CATEGORIES,
        subcategories=[f"sub{number}" for number in range(4)],
        users=["U1", "U2", "U3"],
        clicks={f"N{number}": number * 37 % 120 for number in range(120)},
        entities={id_: random.normal(0, 0.3, 100).astype("float32") for id_ in ENTITIES},
    )


def make_ranker(name, **settings):
    """With no weight left at zero or one, where a mistake could hide."""
    keras.utils.set_random_seed(0)
    ranker = ranker_class(name)(settings_class(name)(**settings), make_vocabulary().sizes)
    ranker.build()
    random = np.random.default_rng(2)
    for weight in ranker.trainable_weights:
        weight.assign_add(random.normal(0, 0.02, weight.shape))
    return ranker


@pytest.fixture(scope="session")
def articles():
    return make_articles()


@pytest.fixture(scope="session")
def vocabulary():
    return make_vocabulary()


@pytest.fixture(scope="session")
def export_of(tmp_path_factory, articles, vocabulary):
    @cache
    def build(name, **settings):
        folder = tmp_path_factory.mktemp("export") / name
        retriever = TwoTower(vocabulary.sizes.words, vocabulary.sizes.categories)
        retriever.set_word_vectors(vocabulary)
        export(make_ranker(name, **settings), vocabulary, retriever, articles, SERVING, folder)
        assert unsupported_ops(folder) == set()
        return folder

    return build

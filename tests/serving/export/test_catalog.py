"""Giving an export another catalog, and matching categories in it."""

import pytest
import tensorflow as tf

from serving.export.categories import category_keys
from serving.export.encoded_catalog import TITLE_CHARACTERS, EncodedCatalog, load_catalog
from serving.export.saved_model import Export
from serving.export.validation import check_answers


@pytest.fixture(scope="module")
def export(export_of):
    return Export(export_of("popularity"))


def recommend(export, category=""):
    outputs = export.call("recommend", user=[""], history=["N1"], category=[category])
    return {name: values[0] for name, values in outputs.items()}


@pytest.mark.parametrize(
    "spellings",
    [
        ("Sports", "SPORTS", " sports "),
        ("Fußball", "FUSSBALL"),
        ("Économie", "e\u0301conomie"),
        ("Спорт", "СПОРТ"),
        ("Κόσμος", "ΚΟΣΜΟΣ", "κόσμος"),
        ("Yazı dizisi", "YAZI DİZİSİ"),
        ("ＩＴ", "it"),
    ],
)
def test_letter_case_does_not_matter_in_a_category(spellings):
    assert len(set(category_keys(tf.constant(spellings)).numpy())) == 1


def test_other_differences_do():
    names = ["får", "far", "мой", "мои", "us news", "usnews"]
    assert len(set(category_keys(tf.constant(names)).numpy())) == len(names)


def test_categories_follow_a_new_catalog(export, articles):
    changed = articles.assign(category=["Old"] * 30 + ["Спорт", "СПОРТ"] + ["news"] * 88)
    export.load_catalog(changed)
    assert sorted(recommend(export, "спорт")["ids"]) == [b"N30", b"N31"]
    assert recommend(export, "sports")["error"].decode().endswith("include: old, спорт, news")
    # It has articles, though none is current.
    assert (recommend(export, "old")["count"], recommend(export, "old")["error"]) == (0, b"")


def test_a_reply_holds_only_the_start_of_a_huge_title(export, articles):
    export.load_catalog(articles.tail(1).assign(title="é" * 5 * TITLE_CHARACTERS))
    assert recommend(export)["titles"].tolist() == [("é" * TITLE_CHARACTERS).encode()]


@pytest.mark.parametrize("count", [0, 30], ids=["no articles", "none current"])
def test_an_export_with_nothing_to_recommend_still_answers(export, articles, tmp_path, count):
    export.load_catalog(articles.head(count))
    assert (recommend(export)["count"], recommend(export)["error"]) == (0, b"")
    export.save(tmp_path)
    check_answers(tmp_path)


def test_a_catalog_of_format_1_gets_the_categories_that_its_graph_compares(articles):
    catalog = EncodedCatalog({"vector": tf.zeros([1, 2])})
    catalog.listing = {
        name: variable for name, variable in catalog.listing.items() if "category_" not in name
    }

    def encode(columns):
        return {"vector": tf.ones([len(columns["id"]) + 1, 2])}

    load_catalog(catalog, encode, articles.head(1).assign(category="Sports"))
    assert catalog.listing["categories"].numpy().tolist() == [b"", b"Sports"]

import json

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from components.data.mind.source import BEHAVIORS, ENTITIES, NEWS, NOTES
from components.data.records import COLUMNS, read_shard, write_shard
from components.data.splits import Summary, merge_articles, merge_entities
from tests.components.samples import CLEAN, converted, edited, impressions_of, text_of, vector

pytestmark = pytest.mark.usefixtures("shards_of_two")

FIRST, LAST = 1_573_290_358, 1_573_516_799


def test_impressions_keep_their_ids_and_the_files_order(clean):
    assert len(clean.shards) == 3
    assert impressions_of(clean).to_numpy().tolist() == [
        ["7", "U1", FIRST, "N1 N2", "N3 N4", "10"],
        ["3", "U2", 1_573_344_000, "", "N5 N3 N6", "001"],
        ["12", "U1", 1_573_302_600, "N1 N2", "N4 N5 N6", "110"],
        ["4", "U3", LAST, "N2 N99 N1 N4", "N6 N3", "00"],
        ["9", "U4", 1_573_390_800, "N1", "N3 N5", "10"],
    ]
    assert clean.summary == Summary(5, 5, True, FIRST, LAST, sampled=False)


def test_an_open_quote_na_and_a_repeated_title_are_ordinary_text(clean):
    assert clean.articles(["id", "title", "abstract"]).to_numpy().tolist() == [
        ["N1", "Ace wins", "A long match"],
        ["N2", '"Never closed, he says', ""],
        ["N3", "NA", "null"],
        ["N4", "Ace wins", ""],
        ["N5", "Café in Москва, 東京", ""],
        ["N6", "null", ""],
    ]


def test_an_article_knows_when_it_was_a_candidate(clean):
    shown = clean.articles().set_index("id")[["first_shown", "last_shown"]]
    assert shown.loc["N3"].tolist() == [FIRST, LAST]
    assert shown.loc["N4"].tolist() == [FIRST, 1_573_302_600]
    assert shown.loc["N1"].isna().all()


def test_vectors_are_optional(clean, tmp_path):
    assert {id_: set(row) for id_, row in clean.entities().items()} == {"Q1": {0.5}, "Q2": {-0.25}}
    assert converted(tmp_path, CLEAN | {ENTITIES: None}).entities() == {}


def test_an_unlabelled_split_has_no_labels(clean, tmp_path):
    bare = CLEAN[BEHAVIORS].replace("-0", "").replace("-1", "")
    split = converted(tmp_path, CLEAN | {BEHAVIORS: bare})
    assert split.summary == Summary(5, 0, False, FIRST, LAST)
    pd.testing.assert_frame_equal(impressions_of(split), impressions_of(clean).assign(labels=""))


def test_an_imports_notes_are_carried(clean, tmp_path):
    notes = json.dumps({"sampled": True, "published": {"N2": 1_500_000_001}})
    split = converted(tmp_path, CLEAN | {NOTES: notes})
    assert split.summary.sampled
    published = merge_articles([split]).set_index("id")["published"]
    assert published.dropna().to_dict() == {"N2": 1_500_000_001}
    assert clean.articles()["published"].isna().all()
    # Version 0.2.0 wrote neither the clicks nor the articles' metadata.
    assert split.clicks() is None
    assert split.article_metadata().query("not draft")["id"].tolist() == ["N2"]
    assert not clean.article_metadata()["draft"].any()


def test_the_later_split_has_the_last_word_on_a_headline_or_a_vector(clean, tmp_path):
    files = edited(BEHAVIORS, "11/", "12/") | {
        NEWS: CLEAN[NEWS].replace("\tNA\t", "\tEdited\t") + "N7\ta\tb\tFresh\n",
        ENTITIES: text_of(vector("Q2", 1), vector("Q3", 2)),
    }
    later = converted(tmp_path, files)
    for splits in ([clean, later], [later, clean]):
        articles = merge_articles(splits).set_index("id")
        assert len(articles) == 7
        expected = ["Edited", FIRST, later.summary.last_time]
        assert articles.loc["N3", ["title", "first_shown", "last_shown"]].tolist() == expected
        firsts = {id_: row[0] for id_, row in merge_entities(splits).items()}
        assert firsts == {"Q1": 0.5, "Q2": 1, "Q3": 2}


def test_tensorflow_reads_the_same_records(clean):
    features = dict.fromkeys(COLUMNS, tf.io.FixedLenFeature([], tf.string))
    features["time"] = tf.io.FixedLenFeature([], tf.int64)
    records = tf.stack(list(tf.data.TFRecordDataset([str(shard) for shard in clean.shards])))
    parsed = tf.io.parse_example(records, features)
    for name, values in impressions_of(clean).items():
        np.testing.assert_array_equal(parsed[name].numpy().astype(str), values.astype(str))


def test_a_damaged_shard_is_never_read(clean, tmp_path):
    write_shard(path := tmp_path / "shard", impressions_of(clean))
    whole = path.read_bytes()
    for damaged in (whole[:-1], whole[:5], whole.replace(b"N99", b"N98"), b"\xff" + whole[1:]):
        path.write_bytes(damaged)
        with pytest.raises(OSError, match="damaged"):
            read_shard(path)

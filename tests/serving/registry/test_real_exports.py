"""Releases of a real export, each loaded as a server would load it."""

import shutil
import time

import pandas as pd
import pytest

from models.settings import ARTICLE_COLUMNS
from serving.export.layout import WARMUP_FILE, warmup_requests
from serving.export.session import Session
from serving.export.validation import UnservableError, check_answers
from serving.registry import changes
from serving.registry.catalog import digest_of
from serving.registry.model_registry import ModelRegistry
from serving.registry.training import Training, publish_training
from serving.registry.versions import Weights
from tests.fixtures import SERVING
from tests.serving.contract.asking import LOWEST, assert_close, merged, reader, trimmed
from tests.serving.toy import save_toy

GONE, EDITED = "N40", "N41"
HISTORY, CANDIDATES = ["N1", "today", "N2"], ["today", EDITED, "N50"]


def ask(session, signature, *lists, **others):
    return trimmed(session.call(signature, **merged(signature, [reader(*lists, **others)])), 0)


@pytest.fixture(scope="module")
def news(articles):
    changed = articles.iloc[[7, 8]].assign(id=["today", EDITED], category="breaking")
    return pd.concat([changed, articles.iloc[[50]]], ignore_index=True)[list(ARTICLE_COLUMNS)]


@pytest.fixture(scope="module")
def released(export_of, articles, news, tmp_path_factory):
    """Version 1 is the export. Version 2 has `news`, and lacks GONE."""
    registry = ModelRegistry(tmp_path_factory.mktemp("root"))
    articles = articles.sort_values("id")
    logs = articles.assign(last_seen=articles["current"].astype("Int64") * (int(time.time()) - 9))
    weights = Weights(training="a", export="a", demo=False)
    training = Training(
        "sfi", export_of("sfi"), weights, digest_of(articles), logs.set_index("id"), SERVING
    )
    publish_training(registry, training)
    first = registry.served()["sfi"]
    sent = pd.concat([news, articles[articles["id"] == GONE][news.columns]])
    with changes.console.capture() as printed:
        changes.refresh(registry, sent.assign(deleted=sent["id"] == GONE))
    second = registry.served()["sfi"]
    with Session(first.folder) as before, Session(second.folder) as after:
        yield before, after, printed.get()


def test_a_refresh_encodes_only_what_changed(released):
    *_, printed = released
    assert "1 new and 1 edited" in printed
    assert "Encoded 2 of 120 articles" in printed


def test_refreshed_articles_score_as_they_did_when_sent(released, news):
    before, after, _ = released
    sent = ask(before, "rank_with_articles", HISTORY, CANDIDATES, articles=news.to_dict("records"))
    stocked = ask(after, "serving_default", HISTORY, CANDIDATES)
    assert stocked["known"].all()
    assert_close(stocked["scores"], sent["scores"])


def test_refreshed_articles_are_recommended(released):
    _, after, _ = released
    assert set(ask(after, "recommend", category="breaking")["ids"]) == {b"today", EDITED.encode()}


def test_a_withdrawn_article_is_gone_from_every_signature(released, articles):
    _, after, _ = released
    resent = [{"id": GONE, "title": "word1 word2"}]
    for signature in ("serving_default", "rank_with_articles", "explain"):
        row = ask(after, signature, ["N1", GONE], [GONE, "N50"], articles=resent)
        assert row["known"].tolist() == [False, True]
        assert_close(row["scores"], [LOWEST, *ask(after, signature, ["N1"], ["N50"])["scores"]])
    assert (row["titles"][0], row["click_ids"].tolist()) == (b"", [b"N1"])
    all_but_one = [id_ for id_ in articles["id"] if id_ != GONE]
    assert ask(after, "recommend", all_but_one)["ids"].tolist() == [b"today"]
    for request in warmup_requests(after.folder):
        assert not any(request.inputs["user"].string_val)
        assert GONE.encode() not in request.SerializeToString()


def test_an_export_that_answers_wrongly_or_is_not_warmed_up_is_unservable(tmp_path):
    with pytest.raises(UnservableError, match="not finite"):
        check_answers(save_toy(tmp_path / "nan", "nan"))
    shutil.rmtree((tmp_path / "nan" / WARMUP_FILE).parent)
    with pytest.raises(UnservableError, match="no warm-up request"):
        check_answers(tmp_path / "nan")

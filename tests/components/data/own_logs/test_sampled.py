"""Logs of clicks only: the sampled negatives must not give the click away."""

import time

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.newsroom import newsroom
from components.data.own_logs import sampled
from serving.ids import pack_id
from tests.components.data.own_logs.conftest import ARTICLES, count


def tables(taste, clicks=6000):
    events, articles = newsroom(clicks, readers=400, articles=300, days=6, taste=taste)
    return events, articles.assign(id=articles["article_id"].map(pack_id))


def candidates(result, articles):
    """A row for each candidate, with all that a model could know of it."""
    rows = result.rows.assign(
        article=result.rows["candidates"].str.split(), clicked=result.rows["labels"].map(list)
    ).explode(["article", "clicked"])
    rows = rows.reset_index(names="impression").assign(clicked=lambda r: r["clicked"] == "1")
    about = articles.set_index("id")
    topic = dict(about["category"])
    published = about["published"].dt.as_unit("s").astype("int64")
    return rows.assign(
        age=rows["time"] - rows["article"].map(published),
        popularity=rows.groupby("article")["clicked"].transform("sum"),
        number=about.index.get_indexer(rows["article"]),
        place=rows.groupby("impression").cumcount(),
        read=[a in h.split() for a, h in zip(rows["article"], rows["history"], strict=True)],
        liked=[
            sum(topic[past] == topic[a] for past in h.split())
            for a, h in zip(rows["article"], rows["history"], strict=True)
        ],
    )


def auc(rows, scores):
    lists = pd.Series(np.asarray(scores, float), rows.index).groupby(rows["impression"])
    return ((lists.rank() - 1) / (lists.transform("size") - 1))[rows["clicked"]].mean()


def test_random_clicks_leak_nothing(imported):
    events, articles = tables(taste=0)
    rows = candidates(imported(events, articles, "--dev-days=3"), articles)
    train, dev = rows[rows["split"] == "train"], rows[rows["split"] == "dev"]
    for split in (train, dev):
        for blind in ("age", "popularity", "place", "read"):
            assert auc(split, split[blind]) == pytest.approx(0.5, abs=1e-9), blind

    features = ["age", "popularity", "number", "place", "read", "liked"]
    model = HistGradientBoostingClassifier(max_iter=20, random_state=0)
    model.fit(train[features], train["clicked"])
    assert auc(dev, model.predict_proba(dev[features])[:, 1]) == pytest.approx(0.5, abs=0.025)
    assert auc(dev, dev["liked"]) == pytest.approx(0.5, abs=0.025)

    # These clicks do favour some articles: against negatives from the whole table, that shows.
    drawn = dev["popularity"].where(
        dev["clicked"],
        np.random.default_rng(0).choice(dev.groupby("article")["popularity"].first(), len(dev)),
    )
    assert auc(dev, drawn) > 0.6


def test_negatives_are_what_others_read_at_the_time(imported, monkeypatch):
    monkeypatch.setattr(sampled, "_CLICKS_AT_ONCE", 1000)
    events, articles = tables(taste=0.8, clicks=3000)
    result = imported(events, articles, "--within-hours=1", "--candidates=6")
    rows = candidates(result, articles)
    assert result.notes["sampled"] is True
    assert (result.rows["labels"].str.count("1") == 1).all()
    assert result.rows["labels"].str.len().agg(["min", "max"]).tolist() == [2, 6]
    assert not rows.duplicated(["impression", "article"]).any()
    assert not rows["read"].any()
    assert (rows["age"] >= 0).all()
    assert auc(rows, rows["liked"]) > 0.75

    clicks = rows.loc[rows["clicked"], ["article", "user", "time"]]
    negatives = rows[~rows["clicked"]].reset_index()
    pairs = negatives.merge(clicks, on="article")
    near = (pairs["user_x"] != pairs["user_y"]) & (
        (pairs["time_x"] - pairs["time_y"]).abs() <= 3600
    )
    assert pairs.loc[near, "index"].nunique() == len(negatives)

    left_out = count(result, "further clicks") + count(result, "no fair negative")
    assert len(result.rows) + left_out == len(events)
    assert count(result, "no fair negative") < 0.05 * len(events)
    times = result.rows.groupby("split")["time"]
    assert times.max()["train"] < times.min()["dev"]


def test_the_seed_decides_the_negatives(imported):
    events, articles = tables(taste=0, clicks=500)
    first, again, other = (imported(events, articles, f"--seed={n}").rows for n in (0, 0, 1))
    assert first.equals(again)
    assert not first.equals(other)


def test_reloads_and_anonymous_clicks_are_counted_and_not_learned_from(imported):
    clicks = [("u", "a"), ("v", "b"), ("u", "a"), ("", "c"), ("guest", "d")]
    events = pd.DataFrame(clicks, columns=["user", "article"]).assign(time=np.arange(5) + 10**9)
    result = imported(events, ARTICLES, "--dev-days=0")
    assert [sorted(ids.split()) for ids in result.rows["candidates"]] == [["a", "b"]] * 2
    assert (count(result, "clicks of anonymous"), count(result, "further clicks")) == (2, 1)


def test_a_preview_never_makes_a_draft_or_an_embargoed_article_a_candidate(imported):
    now = int(time.time())
    times = {"a": now - 9000, "b": now - 9000, "draft": "", "later": now + 3600, "new": now - 100}
    articles = "id,title,published\n" + "".join(f"{id_},x,{at}\n" for id_, at in times.items())
    previews = [("editor", id_, now - 5000) for id_ in ("draft", "later", "new")]
    # This reader's clock is fast, so that the embargo seems to be over.
    fast = [("fast", "later", now + 4000), ("faster", "a", now + 4001)]
    readers = [(f"u{n}", "ab"[n % 2], now - 5003 + n) for n in range(6)]
    events = pd.DataFrame(previews + fast + readers, columns=["user", "article", "time"])
    result = imported(events, articles, "--dev-days=0", "--within-hours=1")
    assert set(" ".join(result.rows["candidates"]).split()) == {"a", "b"}
    metadata = pd.read_parquet(result.out / "train" / "articles.parquet")
    assert metadata["id"][metadata["draft"]].tolist() == ["draft"]

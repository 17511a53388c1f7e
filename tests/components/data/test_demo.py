import re
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from components.data.demo import generate
from components.data.demo.phrases import invented_name
from components.data.metrics import impression_metrics
from components.data.mind import read_behaviors, read_entities, read_news
from components.data.mind.news import entity_ids
from components.data.settings import MIND_SHAPE, DemoSettings
from models.errors import InputError
from pipeline import demo_data
from tests.commands import run
from tests.components.samples import contents

SPLITS = ("train", "dev", "test")


def read(folder):
    logs = {name: pd.concat(read_behaviors(folder / name)) for name in SPLITS}
    return logs, {name: read_news(folder / name).set_index("id") for name in SPLITS}


def auc_of(impressions, keys_of, newest=None):
    """Of counting how often a candidate's keys occur in the history."""
    scores = []
    for row in impressions.itertuples():
        seen = Counter(key for id_ in row.history.split()[newest:] for key in keys_of[id_])
        scores += [sum(seen[key] for key in keys_of[id_]) for id_ in row.candidates.split()]
    labels = np.array(list("".join(impressions["labels"])), int)
    counts = impressions["labels"].str.len().to_numpy()
    return impression_metrics(np.array(scores, float), labels, counts)["auc"].mean()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    best_auc = generate(folder, DemoSettings(impressions=3000, articles=2400, **MIND_SHAPE))
    return folder, best_auc, *read(folder)


def test_the_logs_have_minds_shape(demo):
    _, _, logs, news = demo
    assert [len(logs[name]) for name in SPLITS] == [2160, 600, 240]
    assert len(set().union(*(table.index for table in news.values()))) == 2400
    train = logs["train"]
    assert train["labels"].str.len().mean() == pytest.approx(37, rel=0.15)
    assert train["history"].str.split().str.len().mean() == pytest.approx(33, rel=0.15)
    assert (train["labels"].str.count("1") > 1).mean() == pytest.approx(0.28, abs=0.04)
    assert (train["history"] == "").mean() == pytest.approx(0.02, abs=0.015)
    assert news["train"]["title"].str.split().str.len().mean() == pytest.approx(11.5, abs=1)
    assert pd.concat(logs.values()).groupby("user")["history"].nunique().max() == 1


def test_later_splits_have_new_readers_and_articles(demo):
    _, _, logs, news = demo
    assert logs["train"]["time"].max() < logs["dev"]["time"].min()
    assert logs["dev"]["time"].max() < logs["test"]["time"].min()
    assert set(logs["dev"]["user"]) - set(logs["train"]["user"])
    assert (
        ~logs["test"]["candidates"].str.split().explode().isin(news["train"].index)
    ).mean() > 0.5
    assert set(logs["test"]["labels"]) == {""}


def test_some_entities_have_no_vector(demo):
    folder, _, _, news = demo
    mentioned = {id_ for cell in news["dev"]["abstract_entities"] for id_ in entity_ids(cell)}
    assert 0.7 < len(mentioned & set(read_entities(folder / "dev"))) / len(mentioned) < 1


def test_tastes_can_be_learned_and_the_order_gives_nothing_away(demo):
    _, best_auc, logs, news = demo
    topics = {id_: [topic] for id_, topic in news["dev"]["subcategory"].items()}
    assert 0.8 < auc_of(logs["dev"], topics) < best_auc
    places = [
        (labels.index("1") + labels.rindex("1") + 1) / 2 / len(labels)
        for labels in logs["train"]["labels"]
    ]
    assert np.mean(places) == pytest.approx(0.5, abs=0.03)


def test_stories_are_told_by_their_names_and_noise_hides_them_from_the_newest_clicks(tmp_path):
    generate(tmp_path, DemoSettings(impressions=2000, articles=960, stories=96, recent_noise=5))
    logs, news = read(tmp_path)
    names = {id_: entity_ids(cell) for id_, cell in news["dev"]["abstract_entities"].items()}
    people = {id_: ids[:1] for id_, ids in names.items()}
    assert auc_of(logs["dev"], people) > 0.75
    assert auc_of(logs["dev"], people, newest=-5) < 0.55


@pytest.mark.parametrize(
    "extreme",
    [{}, {"candidates": 2, "history": 1, "vocabulary": 1}, {"candidates": 100, "history": 200}],
)
def test_the_smallest_logs_are_sound(tmp_path, extreme):
    generate(tmp_path, DemoSettings(impressions=20, articles=48, **extreme))
    logs, news = read(tmp_path)
    for name in SPLITS:
        used = (logs[name]["history"] + " " + logs[name]["candidates"]).str.split().explode()
        assert used.isin(news[name].index).all()
    assert logs["train"]["labels"].str.contains("01|10").all()


def test_invented_names_are_distinct():
    assert len({invented_name(number) for number in range(50_000)}) == 50_000


def test_the_command_writes_what_its_seed_decides(tmp_path):
    flags = ["--impressions", "50", "--articles", "60", "--seed", "1"]
    output = run(tmp_path, "-m", "pipeline.demo_data", "--out", "my logs [1]", *flags)
    assert re.match(r"Wrote train, dev and test to my logs \[1\].\n.* AUC of 0.\d+", output.stdout)
    assert not output.stderr
    for seed in (1, 2):
        generate(tmp_path / str(seed), DemoSettings(impressions=50, articles=60, seed=seed))
    assert (
        contents(tmp_path / "my logs [1]") == contents(tmp_path / "1") != contents(tmp_path / "2")
    )


@pytest.mark.parametrize(
    ("flags", "pattern"),
    [
        ("--out new --impressions 5", "--impressions: .* 20"),
        ("--out new --stories 7", "`stories` must be 0, or from 48"),
        ("--out .", "dev exists already. Remove it, or choose another --out"),
        ("--out dev/news.tsv", "cannot be made"),
    ],
)
def test_the_command_refuses_without_touching_anything(tmp_path, monkeypatch, flags, pattern):
    (tmp_path / "dev").mkdir()
    (tmp_path / "dev" / "news.tsv").write_text("mine")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["demo_data", *flags.split()])
    with pytest.raises(InputError, match=pattern):
        demo_data.main()
    assert contents(tmp_path) == {"dev/news.tsv": b"mine"}

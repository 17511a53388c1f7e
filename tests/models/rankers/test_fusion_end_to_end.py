"""`fusion` from generated stories to a served model, with a tiny sentence encoder."""

import json
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from components.data.article_table import ArticleTable
from components.data.demo import generate
from components.data.metrics import impression_metrics
from components.data.settings import DemoSettings
from components.data.splits import Fitted, Split
from components.data.text.settings import TextSettings
from components.data.trained import load_ranker, load_vocabulary
from components.encoder_store import encoder_store
from components.example_gen import example_gen
from components.exporter import exporter
from components.support.settings import BeamOptions
from components.text_embedder import text_embedder
from components.trainer.step import trainer
from components.trainer.validation import Validation
from components.transform import transform
from models.architectures import FusionSettings
from models.fitting.settings import ModelSpec, TrainSettings
from serving.export.session import Session
from serving.protocol import serialize_articles
from serving.settings import ServingSettings
from tests.encoders import write_word_piece_encoder


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("fusion")
    names = ("train", "dev", "transformed", "encoder", "text", "trained", "export")
    for name in names:
        (root / name).mkdir()
    train, dev, transformed, encoder, text, trained, export = (root / name for name in names)
    best = generate(root / "raw", DemoSettings(impressions=1000, articles=1440, stories=144))
    for split in (train, dev):
        example_gen(source=root / "raw" / split.name, beam=BeamOptions(), out=split)
    transform(train=train, validation_share=0.4, beam=BeamOptions(), out=transformed)
    source = write_word_piece_encoder(root / "source", Fitted(transformed).words)
    encoder_store(source=source, out=encoder)
    shutil.rmtree(source)
    text_embedder(transformed=transformed, settings=TextSettings(), encoder=encoder, out=text)

    fitted = {"train": train, "transformed": transformed, "text": text}
    model = ModelSpec(
        architecture="fusion", settings=FusionSettings(), train=TrainSettings(epochs=1)
    )
    trainer(**fitted, model=model, seed=0, tensorboard=root / "events", out=trained)
    exporter(
        **fitted,
        trained=trained,
        retriever=None,
        splits=[train, dev],
        settings=ServingSettings(),
        signatures=["serving_default", "rank_with_articles"],
        out=export,
    )
    return SimpleNamespace(root=root, fitted=fitted, dev=Split(dev), best=best)


@pytest.fixture(scope="module")
def session(run):
    with Session(run.root / "export" / "model") as opened:
        yield opened


def test_it_follows_stories_though_the_encoder_cannot_read_the_new_ones(run, session):
    [logs] = run.dev.impressions()
    inputs = {name: logs[name].tolist() for name in ("user", "history", "candidates")}
    answer = session.call("serving_default", **inputs)
    labels = np.array(list("".join(logs["labels"]))) == "1"
    auc = impression_metrics(answer["scores"][answer["known"]], labels, answer["count"])["auc"]
    assert auc.mean() > 0.5 + 0.85 * (run.best - 0.5)
    summary = json.loads((run.root / "trained" / "training.json").read_text())
    assert len(summary["fitted"]["trust"]) == 2


def test_the_export_encodes_an_article_as_the_catalog_did(run, session):
    articles = run.dev.articles().drop(columns=["first_shown", "last_shown"])[:8]
    copies = articles.assign(id="new-" + articles["id"])

    def request(ids):
        return {"user": [""], "history": [" ".join(ids[:3])], "candidates": [" ".join(ids[3:])]}

    expected = session.call("serving_default", **request(articles["id"]))["scores"]
    assert len(np.unique(expected)) == 5
    for ids, sent in ((copies["id"], copies.to_dict("records")), (articles["id"], [])):
        answer = session.call(
            "rank_with_articles", **request(ids), articles=[serialize_articles(sent)]
        )
        np.testing.assert_allclose(answer["scores"], expected, atol=2e-3)


def test_each_title_was_encoded_once(run):
    with closing(sqlite3.connect(run.root / "encoder" / "embeddings.sqlite")) as cache:
        stored = cache.execute("SELECT digest FROM embeddings").fetchall()
    titles = {*Split(run.fitted["train"]).articles()["title"], *run.dev.articles()["title"]}
    assert len(stored) == len(titles) + len(Fitted(run.fitted["transformed"]).words)


def test_the_neural_part_gets_weight_only_if_it_predicts_held_out_clicks(run):
    vocabulary = load_vocabulary(**run.fitted)
    ranker = load_ranker(run.root / "trained", vocabulary)
    table = ArticleTable(Split(run.fitted["train"]).articles(), vocabulary, ranker.features)
    held_out = Validation(Fitted(run.fitted["transformed"]).validation, table).impressions
    signals, embeddings = ranker.signals(held_out)
    blend = np.sum(ranker.blend(signals, embeddings[held_out.candidates.values]), axis=0)

    def trust_in(neural):
        ranker.fit_trust(held_out, blend + neural)
        return float(ranker.trust[1])

    assert trust_in(2.0 * held_out.labels) > 0.7
    assert trust_in(-2.0 * held_out.labels) == 0
    assert trust_in(np.random.default_rng(0).normal(size=len(blend))) < 0.2

    # A given weight is kept, and the blend's weight is still fitted.
    ranker.settings = FusionSettings(refinement_trust=0.5)
    assert trust_in(-2.0 * held_out.labels) == 0.5
    assert float(ranker.trust[0]) != 1

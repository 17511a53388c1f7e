import json

import numpy as np
import pytest

from components.data.demo import generate
from components.data.settings import DemoSettings
from components.data.text.settings import TextSettings
from components.data.trained import load_retriever, load_vocabulary
from components.example_gen import example_gen
from components.retriever import retriever
from components.support.settings import BeamOptions
from components.text_embedder import text_embedder
from components.transform import transform
from models.two_tower import SIZE


def test_training_raises_recall_and_the_best_epoch_is_what_loads(tmp_path):
    generate(tmp_path / "logs", DemoSettings(impressions=5000, articles=2000))
    inputs = {name: tmp_path / name for name in ("train", "transformed", "text")}
    train, transformed, text = inputs.values()
    for folder in (*inputs.values(), tmp_path / "out"):
        folder.mkdir()
    example_gen(source=tmp_path / "logs" / "train", beam=BeamOptions(), out=train)
    transform(train=train, validation_share=0.2, beam=BeamOptions(), out=transformed)
    text_embedder(transformed=transformed, settings=TextSettings(pretrained="none"), out=text)

    retriever(**inputs, seed=0, out=tmp_path / "out")

    summary = json.loads((tmp_path / "out" / "training.json").read_text())
    start, *trained = summary["validation_recall_by_epoch"]
    assert max(trained) > start > 0.2  # a tenth of the articles would give 0.1 by chance
    towers = load_retriever(tmp_path / "out", load_vocabulary(**inputs))
    assert np.abs(towers.article_kernel.numpy()).max() > 0
    new_reader = towers.readers(np.zeros((1, 1, SIZE), "float32"), np.zeros((1, 1), bool))
    assert np.linalg.norm(new_reader) == pytest.approx(1)
    assert np.linalg.norm(towers.reader_bias.numpy()) > 0.05

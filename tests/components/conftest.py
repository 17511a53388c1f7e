from types import SimpleNamespace

import pytest

from components.data.evaluation.files import EVALUATION_FILE, read_json
from components.evaluator.step import evaluator
from components.support.settings import BeamOptions
from components.transform import transform
from tests.components.evaluation_logs import random_rows, write_inference, write_split
from tests.components.samples import converted


@pytest.fixture(scope="session")
def logs(tmp_path_factory, articles):
    """Train lists N0 to N89, so the last thirty articles are fresh in dev."""
    folder = tmp_path_factory.mktemp("logs")
    train = write_split(folder / "train", random_rows(30, 0, articles[:90], 0), articles[:90])
    dev = write_split(folder / "dev", random_rows(36, 30, articles, 1), articles)
    transformed = tmp_path_factory.mktemp("transformed")
    transform(train=train, validation_share=0.1, beam=BeamOptions(), out=transformed)
    return SimpleNamespace(train=train, dev=dev, transformed=transformed)


@pytest.fixture(scope="session")
def evaluate(tmp_path_factory, logs):
    def run(scorer, split=logs.dev):
        out = tmp_path_factory.mktemp("evaluation")
        scores = write_inference(out / "scores", split, scorer)
        evaluator(
            scores=scores, split=split, train=logs.train, transformed=logs.transformed, out=out
        )
        return SimpleNamespace(out=out, scores=scores, figures=read_json(out / EVALUATION_FILE))

    return run


@pytest.fixture(scope="session")
def exported(tmp_path_factory, export_of):
    """An Exporter's folder."""
    folder = tmp_path_factory.mktemp("exported")
    (folder / "model").symlink_to(export_of("sfi"))
    return folder


@pytest.fixture(scope="module")
def shards_of_two():
    """So that five impressions cross the bounds of shards."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("components.data.mind.lines.SHARD_SIZE", 2)
        yield


@pytest.fixture(scope="module")
def clean(tmp_path_factory, shards_of_two):
    return converted(tmp_path_factory.mktemp("clean"))

import zipfile

import numpy as np
import pandas as pd
import pytest

from components.bulk_inferrer import bulk_inferrer
from components.data.evaluation.files import INFERENCE_FILE, PREDICTION_FILE, read_json
from components.data.evaluation.scores import SCORES_FILE
from components.data.splits import Split
from components.support.settings import BeamOptions
from models.errors import InputError
from serving.export.session import Session
from serving.settings import MAX_CANDIDATES
from tests.components.evaluation_logs import write_split


@pytest.fixture(scope="module")
def model(exported):
    return Session(exported / "model")


@pytest.fixture(scope="module")
def scored(tmp_path_factory, exported, logs):
    out = tmp_path_factory.mktemp("scored")
    bulk_inferrer(export=exported, split=logs.dev, beam=BeamOptions(), out=out)
    return out


@pytest.fixture
def infer(monkeypatch, model, exported, tmp_path):
    """Scores into `tmp_path`, without loading the model yet again."""
    monkeypatch.setattr("serving.export.session.Session", lambda _: model)
    return lambda split: bulk_inferrer(
        export=exported, split=split, beam=BeamOptions(), out=tmp_path
    )


def test_every_impression_has_the_exports_scores_and_their_ranks(scored, model, logs):
    impressions = pd.concat(Split(logs.dev).impressions())
    inputs = impressions[["user", "history", "candidates"]].to_dict("list")
    answer = model.call("serving_default", **inputs)
    table = pd.read_parquet(scored / SCORES_FILE)
    assert table["id"].tolist() == impressions["id"].tolist()
    np.testing.assert_allclose(
        np.hstack(table["scores"]), answer["scores"][answer["known"]], atol=1e-4
    )
    lines = zipfile.ZipFile(scored / PREDICTION_FILE).read("prediction.txt").decode().splitlines()
    assert lines == [
        f"{name} [{','.join(map(str, np.argsort(np.argsort(-scores)) + 1))}]"
        for name, scores in zip(table["id"], table["scores"], strict=True)
    ]


def test_records_speed_and_size(scored, exported, logs):
    costs = read_json(scored / INFERENCE_FILE)
    candidates = pd.concat(Split(logs.dev).impressions())["labels"].str.len().mean()
    ratio = costs["candidates_per_second"] / costs["impressions_per_second"]
    assert ratio == pytest.approx(candidates)
    assert costs["export_bytes"] > (exported / "model" / "saved_model.pb").stat().st_size


def test_goes_on_from_the_last_finished_shard(infer, model, monkeypatch, logs, scored, tmp_path):
    call, readers, allowed = model.call, [], [20]

    def counting(signature, **inputs):
        if len(readers) >= allowed[0]:
            raise MemoryError("killed")
        readers.extend(filter(None, inputs["user"]))
        return call(signature, **inputs)

    monkeypatch.setattr(model, "call", counting)
    with pytest.raises(Exception, match="killed"):
        infer(logs.dev)
    allowed[0] = 1000
    infer(logs.dev)
    assert len(readers) == Split(logs.dev).summary.impressions
    assert (tmp_path / PREDICTION_FILE).read_bytes() == (scored / PREDICTION_FILE).read_bytes()


def test_an_unlabelled_split_is_ranked(infer, articles, tmp_path):
    infer(write_split(tmp_path / "test", [("a-1", "", 0, "", "N5", "")], articles))
    assert zipfile.ZipFile(tmp_path / PREDICTION_FILE).read("prediction.txt") == b"a-1 [1]\n"


@pytest.mark.parametrize(
    ("candidates", "error", "message"),
    [
        ("N1 " * MAX_CANDIDATES + "N2", InputError, "5,?000"),
        ("N1 absent", RuntimeError, "impression second"),
    ],
    ids=["refused", "unknown"],
)
def test_a_missing_score_is_never_passed_over(
    infer, articles, tmp_path, candidates, error, message
):
    rows = [("first", "", 0, "", "N1 N2", ""), ("second", "", 0, "", candidates, "")]
    with pytest.raises(error, match=message):
        infer(write_split(tmp_path / "test", rows, articles))
    assert not (tmp_path / PREDICTION_FILE).exists()

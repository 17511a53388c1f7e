import numpy as np
import pytest

from components.data.splits import Fitted
from components.exporter import exporter
from components.trainer.step import trainer
from models.fitting.settings import ModelSpec, TrainSettings
from models.settings import RankerSettings
from serving.export.session import Session
from serving.settings import ServingSettings


@pytest.mark.parametrize("refit", [False, True])
def test_click_counts_include_validation_only_after_a_refit(training_inputs, tmp_path, refit):
    trained, train = tmp_path / "trained", TrainSettings(refit=refit)
    trained.mkdir()
    model = ModelSpec(architecture="popularity", settings=RankerSettings(), train=train)
    trainer(**training_inputs, model=model, seed=0, tensorboard=tmp_path / "events", out=trained)
    exporter(
        **training_inputs,
        trained=trained,
        retriever=None,
        splits=[training_inputs["train"]],
        settings=ServingSettings(),
        refit=refit,
        signatures=["serving_default"],
        out=tmp_path,
    )
    fit, both = (Fitted(training_inputs["transformed"]).clicks(each) for each in (False, True))
    with Session(tmp_path / "model") as session:
        answer = session.call(
            "serving_default", user=[""], history=[""], candidates=[" ".join(both)]
        )

    def follows(counts):
        orders = (np.unique(each, return_inverse=True)[1] for each in (answer["scores"][0], counts))
        return np.array_equal(*orders)

    assert follows(list(both.values())) == refit
    assert follows([fit.get(id_, 0) for id_ in both]) != refit

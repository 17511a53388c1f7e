"""Training through a kill, on two devices and on two workers equals plain training."""

import json
import signal
import socket
from contextlib import ExitStack

import numpy as np
import pytest
import yaml

from components.trainer.checkpoint import Checkpoint
from serving.export.session import Session, warmup_requests
from serving.registry.model_registry import ModelRegistry
from tests import commands
from tests.components.trainer.conftest import Training
from tests.components.trainer.toy import toy
from tests.training_inputs import DEMO

# Each device draws its own dropout masks, so only training without dropout can be compared.
NO_DROPOUT = {"dropout": 0.0, "penalty": 0.01, "weight_decay": 0.1}


def in_a_process(training, code=0, **arguments):
    request = json.dumps({"folders": training.folders, **arguments}, default=str)
    return commands.run(
        commands.PROJECT, "-m", "tests.components.trainer.worker", request, code=code
    ).stdout


@pytest.fixture(scope="module")
def on_one_device(training):
    return training().run(**NO_DROPOUT)


def assert_trained_alike(run, reference):
    for epoch, expected in zip(run.summary["epochs"], reference.summary["epochs"], strict=True):
        assert epoch["loss"] == pytest.approx(expected["loss"], abs=1e-4)
    np.testing.assert_allclose(run.weights, reference.weights, atol=2e-3)


def test_a_killed_training_goes_on_to_the_same_result(training, capsys):
    keys = {"stages": 2, "batch_size": 100, "warmup": 0.2, "schedule": "cosine"}
    uninterrupted, killed = training().run(**keys), training()
    last_step = uninterrupted.curve("train/loss")[-1][0]
    every_step = keys | {"checkpoint_seconds": 0}
    in_a_process(killed, code=-signal.SIGKILL, keys=every_step, die_at_step=last_step - 3)
    _, second = Checkpoint.load(killed.out).progress.stages
    assert len(second.epochs) == 1 and second.steps > 0

    killed.run(**keys)
    assert f"resuming epoch 4 after step {second.steps}" in capsys.readouterr().out
    assert killed.summary["epochs"] == uninterrupted.summary["epochs"]
    np.testing.assert_array_equal(killed.weights, uninterrupted.weights)
    assert killed.curve("validation/auc") == uninterrupted.curve("validation/auc")


def test_two_devices(training, on_one_device):
    run = training()
    assert in_a_process(run, keys=NO_DROPOUT, devices=2).startswith("replicas 2\n")
    assert_trained_alike(run, on_one_device)


def test_two_workers_run_the_pipeline(training_inputs, on_one_device, tmp_path):
    model = {"architecture": toy().architecture, **NO_DROPOUT}
    config = {
        "data": {"demo": DEMO, "validation_share": 0.2},
        "text": {"buckets": 50},
        "train": toy().train.model_dump(),
        "models": {"diverges": model | {"learning_rate": 1e30}, "toy": model},
    }
    (tmp_path / "pipeline_config.yaml").write_text(yaml.safe_dump(config))
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in listeners]}
    with ExitStack() as stack:
        machines = []
        for index in (0, 1):
            task = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            machines.append(
                stack.enter_context(commands.start(tmp_path, "-m", "pipeline.run", TF_CONFIG=task))
            )
            stack.callback(machines[-1].kill)
        for machine in machines:
            output, errors = machine.communicate(timeout=900)
            assert machine.returncode == 2, output + errors
            assert errors.strip().startswith("Error: diverges failed: Training diverged"), errors
            assert "done  Trainer toy" in output

    root = tmp_path / "runs"
    training = ModelRegistry(root).served()["toy"].release.weights.training
    run = Training(
        training_inputs, root / "artifacts/trainer" / training, root / "tensorboard/toy/seed-0"
    )
    assert_trained_alike(run, on_one_device)
    assert len(run.curve("validation/auc")) == 2
    # Outside the cluster, where its devices are not.
    with Session(root / "serving/toy/1") as session:
        request = next(r for r in warmup_requests(session.folder) if "candidates" in r.inputs)
        assert session.replay(request)["known"].any()


def test_xla(training, on_one_device):
    assert_trained_alike(training().run(xla=True, **NO_DROPOUT), on_one_device)


def test_mixed_precision(training, on_one_device):
    losses = [
        run.summary["epochs"][-1]["loss"]
        for run in (training().run(mixed_precision=True, **NO_DROPOUT), on_one_device)
    ]
    assert losses[0] != losses[1]
    assert losses[0] == pytest.approx(losses[1], abs=0.02)

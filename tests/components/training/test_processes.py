"""Training through a kill, on two devices and on two workers equals plain training."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

from components.training.checkpoint import Checkpoint

# Each device draws its own dropout masks, so only training without dropout can be compared.
STEADY = {"dropout": 0.0, "penalty": 0.01, "weight_decay": 0.1}


@contextmanager
def worker(run, environment=None, **arguments):
    request = json.dumps({"folders": run.folders, **arguments}, default=str)
    with subprocess.Popen(
        [sys.executable, "-m", "tests.components.training.worker", request],
        cwd=Path(__file__).parents[3],
        env=os.environ | (environment or {}),
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process):
    output, _ = process.communicate(timeout=300)
    return process.returncode, output.partition("\n")[0]


@pytest.fixture(scope="module")
def on_one_device(training):
    return training().run(**STEADY)


def assert_trained_alike(run, reference):
    for epoch, expected in zip(run.summary["epochs"], reference.summary["epochs"], strict=True):
        assert epoch["loss"] == pytest.approx(expected["loss"], abs=1e-4)
    np.testing.assert_allclose(run.weights, reference.weights, atol=2e-3)


def test_a_killed_training_goes_on_to_the_same_result(training, capsys):
    keys = {"stages": 2, "warmup": 0.2, "schedule": "cosine", "checkpoint_seconds": 0}
    unbroken, broken = training().run(**keys), training()
    last_step = unbroken.curve("train/loss")[-1][0]
    with worker(broken, keys=keys, die_at_step=last_step - 3) as process:
        assert finish(process)[0] == -signal.SIGKILL
    _, second = Checkpoint.load(broken.out / "checkpoint.npz").position.stages
    assert len(second.epochs) == 1 and second.steps > 0

    broken.run(**keys)
    assert f"resuming epoch 4 after step {second.steps}" in capsys.readouterr().out
    assert broken.summary["epochs"] == unbroken.summary["epochs"]
    np.testing.assert_array_equal(broken.weights, unbroken.weights)
    assert broken.curve("validation/auc") == unbroken.curve("validation/auc")


def test_two_devices(training, on_one_device):
    run = training()
    with worker(run, keys=STEADY, devices=2) as process:
        assert finish(process) == (0, "replicas 2")
    assert_trained_alike(run, on_one_device)


def test_two_workers(training, on_one_device):
    run = training()
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (one, two)]}
    with ExitStack() as stack:
        processes = []
        for index in (0, 1):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            processes.append(stack.enter_context(worker(run, {"TF_CONFIG": config}, keys=STEADY)))
        assert [finish(process) for process in processes] == [(0, "replicas 2")] * 2
    assert_trained_alike(run, on_one_device)
    assert len(run.curve("validation/auc")) == 2


def test_xla(training, on_one_device):
    assert_trained_alike(training().run(xla=True, **STEADY), on_one_device)


def test_mixed_precision(training, on_one_device):
    losses = [
        run.summary["epochs"][-1]["loss"]
        for run in (training().run(mixed_precision=True, **STEADY), on_one_device)
    ]
    assert losses[0] != losses[1]
    assert losses[0] == pytest.approx(losses[1], abs=0.02)

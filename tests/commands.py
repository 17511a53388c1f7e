"""Runs the project's commands as a user does."""

import os
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent


def environment():
    """Without what the tests' own start of TensorFlow has set, which a user would not have."""
    ours = ("TF_CPP_MIN_LOG_LEVEL", "TF_USE_LEGACY_KERAS", "KERAS_BACKEND", "GRPC_VERBOSITY")
    inherited = {name: value for name, value in os.environ.items() if name not in ours}
    return inherited | {"PYTHONPATH": str(PROJECT)}


def start(folder, *arguments, **variables):
    return subprocess.Popen(
        [sys.executable, "-u", *map(str, arguments)],
        cwd=folder,
        env=environment() | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def run(folder, *arguments, code=0):
    with start(folder, *arguments) as process:
        stdout, stderr = process.communicate()
    assert process.returncode == code, stdout + stderr
    return subprocess.CompletedProcess(arguments, code, stdout, stderr)

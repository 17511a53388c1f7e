from types import SimpleNamespace

import pytest

from models.runtime import start_tensorflow
from tests.commands import run

start_tensorflow()

pytest_plugins = ["tests.fixtures", "tests.training_inputs"]

TINY_RUN = """
root: my runs [1]
data: {demo: {impressions: 200, articles: 100, candidates: 6, history: 5}}
text: {buckets: 50}
train: {epochs: 1}
models:
  sfi: {selected: 2}
"""


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """One small run of the whole pipeline, in `folder`. Copy `root` before changing it."""
    folder = tmp_path_factory.mktemp("run")
    (folder / "pipeline_config.yaml").write_text(TINY_RUN)
    output = run(folder, "-m", "pipeline.run", "--runner=DirectRunner")
    return SimpleNamespace(folder=folder, root=folder / "my runs [1]", output=output)

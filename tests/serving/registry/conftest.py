import pytest

from tests.serving.registry.toy_root import ToyRoot


@pytest.fixture
def empty_root(tmp_path, monkeypatch):
    return ToyRoot(tmp_path, monkeypatch)


@pytest.fixture
def root(empty_root):
    """Serves the model `a`, with the weights 1."""
    empty_root.train(1)
    return empty_root

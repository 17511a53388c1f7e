import pytest

from tests.components.data.samples import converted


@pytest.fixture(scope="package", autouse=True)
def _shards_of_two():
    """So that five impressions cross the bounds of shards."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("components.mind.lines.SHARD_SIZE", 2)
        yield


@pytest.fixture(scope="package")
def clean(tmp_path_factory, _shards_of_two):
    return converted(tmp_path_factory.mktemp("clean"))

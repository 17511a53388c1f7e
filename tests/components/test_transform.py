import numpy as np
import pandas as pd
import pytest

from components.data.mind.source import BEHAVIORS
from components.data.splits import Fitted, Summary
from components.transform import transform
from tests.components.samples import CLEAN, converted, impressions_of, run_step, text_of

pytestmark = pytest.mark.usefixtures("shards_of_two")


def fit(parent, split, share):
    return Fitted(run_step(transform, parent, train=split.folder, validation_share=share))


def ids_of(split):
    return sorted(impressions_of(split)["id"].astype(int))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, clean):
    return fit(tmp_path_factory.mktemp("fitted"), clean, 0.25)


@pytest.fixture(scope="module")
def long_log(tmp_path_factory):
    """Twenty shards, in no order. An impression's id is its hour."""
    times = pd.date_range("2019-11-09", periods=40, freq="h")
    hours = np.random.default_rng(0).permutation(40)
    rows = [f"{hour}\tU1\t{times[hour]}\tN1\tN2-1 N3-0" for hour in hours]
    return converted(tmp_path_factory.mktemp("long"), CLEAN | {BEHAVIORS: text_of(*rows)})


def test_validation_is_the_latest_that_can_be_measured(fitted):
    assert ids_of(fitted.validation) == [9]
    # Impression 4 has no click, and comes after validation starts.
    assert ids_of(fitted.fit) == [3, 7, 12]
    assert fitted.validation.summary == Summary(1, 1, True, 1_573_390_800, 1_573_390_800)
    assert fitted.fit.summary == Summary(3, 4, True, 1_573_290_358, 1_573_344_000)


def test_validation_gives_no_clicks_or_users_away(fitted):
    assert fitted.clicks(with_validation=False) == {"N3": 1, "N4": 1, "N5": 1, "N6": 1}
    assert fitted.clicks(with_validation=True) == {"N3": 2, "N4": 1, "N5": 1, "N6": 1}
    assert fitted.users == ["U1", "U2"]


def test_vocabularies_list_the_commonest_first(fitted):
    assert fitted.words[:5] == ["ace", "null", "wins", "a", "café"]
    assert len(fitted.words) == 16
    assert fitted.categories == ["news", "sports", "food"]
    assert fitted.subcategories == ["world", "cafés", "golf", "tennis"]


@pytest.mark.parametrize(
    ("share", "limit", "size"), [(0.25, 100, 10), (0.1, 5, 4), (0.5, 5, 5), (0.001, 5, 1)]
)
def test_every_impression_is_on_one_side_of_the_cut(
    long_log, tmp_path, monkeypatch, share, limit, size
):
    monkeypatch.setattr("components.transform.MAX_VALIDATION", limit)
    monkeypatch.setattr("components.transform.SHARD_SIZE", 2)
    monkeypatch.setattr("components.support.beam._ROWS_WORTH_COMBINING", 0)
    fitted = fit(tmp_path, long_log, share)
    assert ids_of(fitted.fit) == list(range(40 - size))
    assert ids_of(fitted.validation) == list(range(40 - size, 40 - size // 2))
    assert fitted.gate.summary.impressions == size // 2
    if size > 1:
        assert ids_of(fitted.gate) == list(range(40 - size // 2, 40))


def test_a_log_in_time_order_is_mixed(tmp_path):
    rows = [f"{number}\tU1\t2019-11-09\tN1\tN2-1 N3-0" for number in range(20)]
    fitted = fit(tmp_path, converted(tmp_path, CLEAN | {BEHAVIORS: text_of(*rows)}), 0.99)
    # With all times equal the file's order decides, and something is always left to learn from.
    assert ids_of(fitted.fit) == [0]
    order = impressions_of(fitted.validation)["id"].astype(int).tolist()
    assert order != sorted(order) == list(range(1, 11))

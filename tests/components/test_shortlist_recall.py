import pytest

from components.data.evaluation.files import RECALL_FILE, read_json
from components.data.splits import Split
from components.shortlist_recall import pools_before, shortlist_recall
from tests.components.evaluation_logs import HOUR, write_split
from tests.fixtures import SERVING


def shown(hour, numbers, labels=None, history=""):
    candidates = " ".join(f"N{number}" for number in numbers)
    return str(hour), "U1", hour * HOUR, history, candidates, labels or "0" * len(numbers)


def test_a_pool_knows_only_the_window_before_its_moment(articles, tmp_path):
    rows = [shown(9, [1, 5]), shown(0, [1, 2]), shown(4, [3]), shown(5, [4])]
    split = Split(write_split(tmp_path / "logs", rows, articles, shard_size=2))
    # N1 is shown both before the window and after the moment, but not in between.
    assert pools_before([5 * HOUR, 10 * HOUR], [split], 2) == [{"N3"}, {"N1", "N5"}]


def test_an_old_article_that_is_still_shown_is_not_in_the_pool(articles, tmp_path):
    dated = articles.assign(
        published=articles["id"].map({"N1": 0, "N3": 8 * HOUR, "N4": 11 * HOUR})
    )
    split = Split(write_split(tmp_path / "logs", [shown(9, [1, 2])], dated))
    assert pools_before([10 * HOUR], [split], 2) == [{"N2", "N3"}]


def test_recall_beside_its_ceiling_and_chance(exported, articles, tmp_path):
    train = write_split(tmp_path / "train", [shown(0, range(61))], articles)
    # The reader clicks the whole pool of 61, one of which they have read, and 19 newer articles.
    dev = write_split(tmp_path / "dev", [shown(1, range(80), "1" * 80, "N0")], articles)
    shortlist_recall(
        export=exported, split=dev, splits=[train, dev], settings=SERVING, out=tmp_path
    )
    assert read_json(tmp_path / RECALL_FILE) == pytest.approx(
        {
            "recall": 30 / 80,
            "random_recall": 30 / 80,
            "in_pool": 60 / 80,
            "pool": 61,
            "shortlist": 30,
            "current_hours": 48,
            "moments": 1,
            "impressions": 1,
            "clicks": 80,
        }
    )

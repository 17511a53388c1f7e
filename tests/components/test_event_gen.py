import numpy as np
import pandas as pd
import pytest

from components.data.replay.events import Replay
from components.data.splits import Split
from components.event_gen import event_gen
from components.shortlist_gen import current_articles
from models.features.live.settings import SignalSettings
from models.features.live.signals import SIGNALS
from tests.components.evaluation_logs import HOUR, write_split


@pytest.fixture
def replay_of(tmp_path, articles):
    def replay_of(*splits, clicks=None, sampled=False, articles=articles):
        """Each impression is `(user, hour, history, candidates, labels)`."""
        folders = []
        for number, rows in enumerate(splits):
            rows = [(str(n), row[0], row[1] * HOUR, *row[2:]) for n, row in enumerate(rows)]
            folders.append(write_split(tmp_path / str(number), rows, articles, shard_size=2))
        last = Split(folders[-1])
        last.write_summary(type(last.summary)(**vars(last.summary) | {"sampled": sampled}))
        if clicks:
            table = pd.DataFrame(clicks, columns=["user", "article", "time"])
            table.assign(time=table["time"] * HOUR * 10**6).to_parquet(last.clicks_file)
        event_gen(splits=folders, settings=SignalSettings(), sample=100, out=tmp_path)
        return Replay(tmp_path)

    return replay_of


def replayed(replay):
    return [(r.user, r.time / HOUR, r.clicked) for r in replay.sampled_clicks().itertuples()]


def count(replay, name, hour, candidates):
    request = pd.DataFrame({"user": "", "time": [int(hour * HOUR)], "history": ""})
    _, signals = replay.with_signals(request.assign(candidates=candidates))
    return np.expm1(signals[:, SIGNALS.index(name)]).round().tolist()


def test_only_the_last_splits_first_clicks_are_replayed(replay_of):
    train = [("a", 1, "", "N1 N2", "10")]
    dev = [
        ("a", 3, "N9", "N1 N2 N9", "111"),
        ("a", 4, "N9", "N2 N3", "10"),
        ("", 2, "N8", "N1 N2", "10"),
        ("", 5, "", "N1 N2", "10"),
    ]
    replay = replay_of(train, dev)
    assert replayed(replay) == [("", 2, "N1"), ("a", 3, "N2"), ("", 5, "N1")]
    clicks, _ = replay.with_signals(replay.sampled_clicks().assign(candidates="N1"))
    assert clicks["history"].tolist() == ["N8", "N9 N1", ""]


def test_a_click_is_asked_for_at_its_lists_time_and_counts_from_its_own(replay_of):
    clicks = [("a", "N1", 2), ("b", "unlisted", 4)]
    replay = replay_of([("a", 1, "", "N1 N2", "10")], clicks=clicks)
    assert replayed(replay) == [("a", 1, "N1"), ("b", 4, "unlisted")]
    assert count(replay, "click_count_6h", 1.5, "N1") == [0]
    assert count(replay, "click_count_6h", 5, "N1 N2 unlisted") == [1, 0, 1]
    assert count(replay, "shown_count_6h", 5, "N1 N2 unlisted") == [1, 1, 0]


def test_sampled_negatives_are_not_showings(replay_of):
    replay = replay_of([("a", 1, "", "N1 N2", "10")], clicks=[("a", "N1", 1)], sampled=True)
    assert not replay.has_showings
    assert replayed(replay) == [("a", 1, "N1")]


def test_a_dated_article_is_in_the_pool_by_its_date_alone(replay_of, articles):
    dated = articles.assign(published=articles["id"].map({"N6": 1, "N7": 3 * HOUR, "N8": 6 * HOUR}))
    shown = ("a", 4, "", "N3 N6 N8", "000")
    replay = replay_of([shown], articles=dated)
    # Beside dated articles, an undated one is a draft.
    assert set(replay.articles["id"][current_articles(replay.log, 5 * HOUR, 2)]) == {"N7"}


def test_an_undated_article_is_in_the_pool_only_while_it_was_lately_shown(replay_of):
    shown = [(9, "N1 N5"), (1, "N1 N2"), (4, "N3"), (5, "N4")]
    replay = replay_of([(f"u{hour}", hour, "", ids, "0" * len(ids.split())) for hour, ids in shown])
    pools = [current_articles(replay.log, hour * HOUR, 2) for hour in (5, 10)]
    assert [set(replay.articles["id"][pool]) for pool in pools] == [{"N3"}, {"N1", "N5"}]

import re

import pytest

from components.data.mind.source import BEHAVIORS, NEWS
from components.statistics_gen.checks import check_splits, find_warnings
from models.errors import InputError
from tests.components.samples import converted, described, text_of

pytestmark = pytest.mark.usefixtures("shards_of_two")

DEV = {
    BEHAVIORS: text_of(
        "1\tU1\t11/12/2019 1:00:00 AM\tN1 N2 N98\tN7-1 N3-0 N4-0",
        "2\tU8\t11/12/2019 2:00:00 AM\t\tN7-0 N8-1",
    ),
    NEWS: text_of(
        "N1\ta\tb\tAce wins",
        "N3\ta\tb\tNA",
        "N4\ta\tb\tAce loses",
        "N7\ta\tb\tA win",
        "N8\ta\tb\t?",
    ),
}


@pytest.fixture(scope="module")
def statistics(tmp_path_factory, clean):
    folder = tmp_path_factory.mktemp("statistics")
    test = DEV | {
        BEHAVIORS: re.sub("-[01]", "", DEV[BEHAVIORS]),
        "import.json": '{"sampled": true}',
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("components.data.words._BATCH", 4)
        dev, test = converted(folder, DEV), converted(folder, test)
        return described(folder, train=clean, dev=dev, test=test)


def test_a_splits_figures(statistics):
    assert statistics["splits"]["train"] == {
        "impressions": 5,
        "users": 4,
        "busiest_user_share": 2 / 5,
        "articles": 6,
        "labelled": True,
        "sampled": False,
        "first_time": "2019-11-09T09:05:58+00:00",
        "last_time": "2019-11-11T23:59:59+00:00",
        "mean_candidates": 12 / 5,
        "median_candidates": 2,
        "max_candidates": 3,
        "mean_history_length": 8 / 5,
        "median_history_length": 2,
        "max_history_length": 3,
        "mean_title_length": 15 / 6,
        "median_title_length": 2,
        "max_title_length": 5,
        "cold_reader_share": 1 / 5,
        "history_clicks": 8,
        "missing_history_clicks": 1,
        "empty_titles": 0,
        "distinct_words": 16,
        "entity_coverage": 3 / 4,
        "clicks": 5,
        "click_rate": 5 / 12,
        "multi_click_share": 1 / 5,
        "one_label_impressions": 1,
    }


def test_a_later_split_is_compared_with_train(statistics):
    expected = {
        "new_user_share": 1 / 2,
        "fresh_article_share": 2 / 4,
        "vocabulary_coverage": 5 / 7,
        "entity_coverage": None,
        "empty_titles": 1,
        # N2 is in the catalog through train, and N98 is nowhere.
        "history_clicks": 2,
        "missing_history_clicks": 1,
    }
    assert {name: statistics["splits"]["dev"][name] for name in expected} == expected


def test_an_unlabelled_split_has_no_figures_of_clicks(statistics):
    dev, test = (statistics["splits"][name] for name in ("dev", "test"))
    assert set(dev) - set(test) == {
        "clicks",
        "click_rate",
        "multi_click_share",
        "one_label_impressions",
    }
    assert test["sampled"] and not test["labelled"]


def test_deleted_articles_in_histories_are_counted_aloud(statistics):
    assert statistics["warnings"][0] == (
        "1 history clicks in train (11.1%) are on articles that news.tsv lacks, and are ignored."
    )


def test_titles_that_differ_only_in_case_are_one_edition(tmp_path):
    titles = ["Große Straße", "Kış geldi", "İzmir'de yağmur", "ΟΔΟΣ: νέα", "Ace wins"]

    def split(change):
        rows = (f"N{number}\ta\tb\t{change(title)}" for number, title in enumerate(titles))
        behaviors = text_of("1\tU1\t11/12/2019 1:00:00 AM\t\tN1-1 N2-0")
        return converted(tmp_path, {NEWS: text_of(*rows), BEHAVIORS: behaviors})

    train = split(str)
    check_splits({"train": train, "dev": split(str.upper)})
    with pytest.raises(InputError, match="different editions: 5 of the 5"):
        check_splits({"train": train, "dev": split(lambda title: title[::-1])})


@pytest.mark.parametrize(
    ("change", "pattern"),
    [
        ({}, None),
        ({"first_time": "2019-11-11T23:59:59+00:00"}, "dev overlaps or precedes train"),
        ({"vocabulary_coverage": 0.4}, "Only 40% of the words .* one language"),
        ({"labelled": False}, "dev has no labels"),
        ({"impressions": 199}, "only 199 impressions to measure"),
        ({"missing_history_clicks": 6}, r"6 history clicks in dev \(75.0%\).*Check that it came"),
        ({"cold_reader_share": 0.6}, "60% of the impressions in dev have no history"),
        ({"one_label_impressions": 3}, "3 impressions in dev have only clicks, or none"),
        ({"users": 100, "busiest_user_share": 0.5}, "One user has 50% of the impressions in dev"),
        ({"empty_titles": 2}, "2 articles in dev have no words"),
        ({"entity_coverage": 0.0}, "Only 0% of the entities"),
    ],
)
def test_each_flag_has_its_own_cause(statistics, change, pattern):
    sound = {
        "impressions": 1000,
        "missing_history_clicks": 0,
        "one_label_impressions": 0,
        "empty_titles": 0,
    }
    train, dev = (statistics["splits"][name] | sound for name in ("train", "dev"))
    warnings = find_warnings({"train": train, "dev": dev | change})
    assert [bool(re.search(pattern, warning)) for warning in warnings] == [True] * bool(change)

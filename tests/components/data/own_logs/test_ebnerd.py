"""EB-NeRD's layout, with invented rows."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from components.data.mind import read_behaviors
from components.data.prediction import RankBatch, write_prediction
from components.data.splits import Split
from components.example_gen import example_gen
from models.errors import InputError
from pipeline.import_logs import main
from pipeline.score import score
from tests.components.data.own_logs.conftest import START, write
from tests.components.samples import run_step


def at(*hours):
    return list(pd.to_datetime([START + 3600 * hour for hour in hours], unit="s"))


def write_split(folder, histories, impressions):
    """An impression is its id, user, hour, shown articles and, if it has labels, clicked ones."""
    names = [
        "impression_id",
        "user_id",
        "impression_time",
        "article_ids_inview",
        "article_ids_clicked",
    ]
    behaviors = pd.DataFrame(impressions, columns=names[: len(impressions[0])])
    behaviors = behaviors.assign(impression_time=at(*behaviors["impression_time"]), article_id=6)
    history = pd.DataFrame(
        histories, columns=["user_id", "article_id_fixed", "impression_time_fixed"]
    )
    write(folder / "behaviors.parquet", behaviors.to_parquet())
    write(folder / "history.parquet", history.to_parquet())


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("ebnerd")
    articles = pd.DataFrame({"article_id": range(1, 8), "title": "Regn", "subtitle": "I dag"})
    articles = articles.assign(category=118, category_str="nyheder", subcategory=[[133, 9]] * 7)
    articles = articles.assign(
        published_time=at(*range(-9, -2)), premium=True, topics=[["Vejr"]] * 7
    )
    write(root / "small" / "articles.parquet", articles[:6].to_parquet())
    write(root / "testset" / "ebnerd_testset" / "articles.parquet", articles.to_parquet())
    write_split(
        root / "small" / "train",
        [(10, [2, 1], at(-2, -1))],
        [(51, 10, 5, [4, 3, 99], [4]), (50, 10, 1, [5, 3], [3])],
    )
    write_split(
        root / "small" / "validation",
        [(10, [1, 3, 6], at(-1, 1.1, 2))],
        [(60, 10, 9, [2, 5], [5]), (61, 11, 9, [1, 2], [1])],
    )
    write_split(
        root / "testset" / "ebnerd_testset" / "test",
        [(11, [7], at(10))],
        [(70, 11, 20, [7, 99, 1]), (0, 12, 15, [1, 2]), (0, 11, 15, [1, 2])],
    )
    main(["--ebnerd", f"{root}/small", f"{root}/testset", f"--out={root}/out"])
    return root


def rows(folder):
    (frame,) = read_behaviors(folder)
    return frame[["id", "user", "history", "candidates", "labels"]].to_numpy().tolist()


def test_its_splits_and_timed_histories(root):
    assert rows(root / "out" / "train") == [
        ["50", "10", "2 1", "5 3", "01"],
        ["51", "10", "2 1 3", "4 3", "10"],
    ]
    assert rows(root / "out" / "dev") == [
        ["60", "10", "2 1 3 6 4", "2 5", "01"],
        ["61", "11", "", "1 2", "10"],
    ]


def test_example_gen_carries_its_clicks_and_articles(root):
    train = Split(run_step(example_gen, root, source=root / "out" / "train"))
    assert train.clicks()["article"].tolist() == ["2", "1", "3", "4"]
    first = train.articles().iloc[0]
    assert first[["category", "subcategory", "abstract"]].tolist() == ["nyheder", "133", "I dag"]
    assert first["published"] == START - 9 * 3600
    assert train.article_metadata()["tags"][0] == ["Vejr", "premium"]


def test_the_test_split_is_whole_and_gets_the_challenges_submission(root):
    assert rows(root / "out" / "test") == [
        ["70", "11", "1 7", "7 99 1", ""],
        ["0", "12", "", "1 2", ""],
        ["0", "11", "1 7", "1 2", ""],
    ]
    test = Split(run_step(example_gen, root, source=root / "out" / "test"))
    ranks = RankBatch(["70", "0", "0"], np.array([3, 2, 2]), np.array([2, 3, 1, 1, 2, 2, 1]))
    write_prediction(path := root / "prediction.zip", [ranks], test.summary.submission_name)
    with zipfile.ZipFile(path) as archive:
        assert archive.read("predictions.txt") == b"70 [2,3,1]\n0 [1,2]\n0 [2,1]\n"
    assert score(root / "out" / "test", path) == {"labelled": False, "checked": 3}


def test_a_wrong_folder_is_named(root):
    with pytest.raises(InputError, match="out has no train/behaviors.parquet"):
        main([f"--ebnerd={root}/out", f"--out={root}/other"])

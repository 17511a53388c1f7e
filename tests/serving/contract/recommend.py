"""`recommend`: the best current articles that are nowhere in the history."""

import numpy as np
import pytest

from tests.serving.contract.asking import Asking, assert_close, assert_same, reader
from tests.serving.contract.explain import texts


class Recommend(Asking):
    @pytest.fixture
    def recommend(self, ask):
        def recommend(history, **others):
            (row,) = ask("recommend", reader(history, **others))
            assert row["error"] == b""
            return row | {"ids": texts(row["ids"]), "shortlist": row["shortlist"].decode().split()}

        return recommend

    @pytest.mark.parametrize("clicks", [0, 4])
    def test_the_list_is_the_rankers_best_of_the_shortlist(
        self, recommend, scores, catalog, ids, clicks
    ):
        history = ids[:clicks]
        row = recommend(history)
        assert len(row["ids"]) == len(set(row["ids"])) > 0
        assert set(row["ids"]) <= set(row["shortlist"]) - set(history)
        assert_close(row["scores"], scores(history, row["ids"]))
        # Only a story's further articles are passed over.
        shortlisted = scores(history, row["shortlist"])
        assert_close(row["scores"][:1], [shortlisted.max()])
        assert (np.diff(row["scores"]) <= 0).all()
        assert (shortlisted > row["scores"][-1] + 1e-5).sum() < 2 * row["count"]
        titles = dict(zip(ids, catalog["title"], strict=True))
        given = dict(zip(row["ids"], texts(row["titles"]), strict=True))
        assert all(titles[name] == given[name] for name in given.keys() & titles.keys())
        if "current" in catalog:
            assert set(row["shortlist"]) <= set(catalog["id"][catalog["current"]])

    def test_an_article_read_long_ago_is_not_recommended(self, recommend, ids):
        recent = [ids[0]] * 60
        best = recommend(recent)["ids"][:3]
        row = recommend(best + recent)
        assert row["ids"]
        assert not set(best) & set(row["shortlist"] + row["ids"])

    def test_a_category_is_kept_to_until_its_pool_runs_dry(self, recommend, catalog, ids):
        categories = dict(zip(ids, catalog["category"], strict=True))
        category = next(categories[name] for name in recommend([])["ids"] if name in categories)
        pool = []
        while shortlist := recommend(pool, category=category)["shortlist"]:
            assert not set(shortlist) & set(pool)
            pool += shortlist
        assert {categories[name] for name in pool if name in categories} == {category}
        assert recommend(pool, category=category)["count"] == 0
        assert recommend(pool[1:], category=category)["ids"] == pool[:1]

    def test_an_unknown_category_is_that_readers_error(self, ask, ids, rows):
        names = ["no such category", b"\xff", rows[0]["category"].swapcase(), rows[0]["category"]]
        *unknown, swapped, exact = ask("recommend", *(reader(ids[:3], category=n) for n in names))
        for row in unknown:
            assert b"`category` matches no article" in row["error"]
            assert row["count"] == 0
        assert exact["error"] == b""
        assert_same(swapped, exact)

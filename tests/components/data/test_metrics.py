import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score, roc_auc_score

from components.data.metrics import impression_metrics, ranks, summarise


def measure(*impressions):
    """Each impression is (scores, labels)."""
    scores, labels = (np.concatenate(part) for part in zip(*impressions, strict=True))
    return impression_metrics(scores, labels, np.array([len(s) for s, _ in impressions]))


def test_mrr_is_the_mean_over_all_clicks():
    assert summarise(measure(([3, 2, 1], [1, 1, 0])))["mrr"] == 0.75


def test_clicks_ranked_first_and_last():
    result = summarise(measure(([0.9, 0.8, 0.6, 0.4], [1, 0, 0, 1])))
    assert (result["mrr"], result["auc"]) == (0.625, 0.5)


def test_auc_is_a_mean_over_impressions_and_not_pooled():
    assert summarise(measure(([10, 9], [1, 0]), ([2, 1], [1, 0])))["auc"] == 1


def test_equal_scores_do_not_favour_clicks_that_are_listed_first():
    table = measure(*[([0.5] * 4, [1, 0, 0, 0])] * 4000)
    assert (table["auc"] == 0.5).all()
    shares = table["mrr"].value_counts(normalize=True)
    assert shares.to_numpy() == pytest.approx([0.25] * 4, abs=0.03)


def test_ties_are_broken_alike_in_any_batch():
    together = ranks(np.zeros(30), np.array([10, 20]), ["a", "b"])
    assert together[10:].tolist() == ranks(np.zeros(20), np.array([20]), ["b"]).tolist()


def test_impressions_with_one_label_are_skipped():
    result = summarise(measure(([1, 2], [1, 1]), ([2, 1], [1, 0]), ([1, 2], [0, 0])))
    assert result == {"auc": 1, "mrr": 1, "ndcg@5": 1, "ndcg@10": 1, "impressions": 1, "skipped": 2}


def test_no_usable_impression_gives_no_figure():
    assert summarise(measure(([1], [1])))["auc"] is None


@pytest.mark.parametrize(
    ("scores", "message"), [([1.0, np.nan], "NaN"), ([1.0, 2.0, 3.0], "3 scores and 2 labels")]
)
def test_unusable_scores_are_refused(scores, message):
    with pytest.raises(ValueError, match=message):
        impression_metrics(np.array(scores), np.array([1, 0]), np.array([2]))


@pytest.mark.parametrize("tied", [False, True])
def test_agrees_with_scikit_learn(tied):
    random = np.random.default_rng(0)
    cases = []
    for size in random.integers(2, 60, 80):
        labels = random.permutation([0, 1, *(random.random(size - 2) < random.random())])
        cases.append((random.integers(0, 4, size) if tied else random.normal(size=size), labels))
    table = measure(*cases)
    assert table["auc"].tolist() == pytest.approx([roc_auc_score(y, s) for s, y in cases])
    for depth in () if tied else (5, 10):
        expected = [ndcg_score([y], [s], k=depth) for s, y in cases]
        assert table[f"ndcg@{depth}"].tolist() == pytest.approx(expected)


candidate = st.tuples(st.floats(allow_nan=False, width=32) | st.just(0.0), st.booleans())


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.lists(candidate, min_size=1, max_size=12), min_size=1, max_size=4))
def test_matches_the_definitions(impressions):
    cases = [tuple(map(np.array, zip(*pairs, strict=True))) for pairs in impressions]
    counts = np.array([len(pairs) for pairs in impressions])
    flat = ranks(np.concatenate([scores for scores, _ in cases]), counts)
    ranked = np.split(flat, np.cumsum(counts)[:-1])
    for (scores, clicked), rank, row in zip(cases, ranked, measure(*cases).values, strict=True):
        assert sorted(rank) == list(range(1, len(scores) + 1))
        assert scores[np.argsort(rank)].tolist() == sorted(scores, reverse=True)
        if clicked.all() or not clicked.any():
            assert np.isnan(row).all()
            continue
        pairs = [(a > b) + (a == b) / 2 for a in scores[clicked] for b in scores[~clicked]]
        assert row[:2] == pytest.approx([np.mean(pairs), np.mean(1 / rank[clicked])])

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from components.data.evaluation.uncertainty import holm, margin, paired_tests

VALUES = pd.DataFrame(np.random.default_rng(0).random((40, 3)) + [0, 0.05, 0.3], columns=[*"abc"])
READERS = np.arange(40)


def test_with_one_impression_a_reader_the_interval_is_students():
    low, high = stats.ttest_1samp(VALUES["a"], 0).confidence_interval()
    assert margin(VALUES["a"].to_numpy(), READERS) == pytest.approx((high - low) / 2)


def test_a_reader_who_repeats_themselves_adds_no_certainty():
    values = VALUES["a"].to_numpy()
    assert margin(values.repeat(9), READERS.repeat(9)) == pytest.approx(margin(values, READERS))


def test_one_reader_gives_no_interval():
    assert np.isnan(margin(np.array([0.2, 0.9]), np.zeros(2)))


def test_paired_tests_agree_with_scipy():
    tests = paired_tests(VALUES, READERS)
    assert (tests["model"] + tests["other"]).tolist() == ["ab", "ac", "bc"]
    for test in tests.itertuples():
        expected = stats.ttest_rel(VALUES[test.model], VALUES[test.other])
        assert test.p == pytest.approx(expected.pvalue)
        assert test.difference + test.margin == pytest.approx(expected.confidence_interval().high)


def test_a_model_does_not_differ_from_its_copy():
    assert paired_tests(VALUES[["a"]].assign(b=VALUES["a"]), READERS)["p"].item() == 1


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])

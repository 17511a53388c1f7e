"""Confidence intervals and paired tests for means over impressions.

One reader's impressions resemble each other, so the independent samples are readers: variances are
cluster-robust. Counting impressions instead would make every interval too narrow.
"""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

CONFIDENCE = 0.95


def reader_numbers(users: pd.Series, first: int = 0) -> np.ndarray:
    """A number for each row's reader. Each anonymous row gets its own, counted from `first`."""
    own = first + np.arange(len(users), dtype=np.uint64)
    return np.where(users == "", own, pd.util.hash_array(users.to_numpy(object)))


def margin(values: np.ndarray, readers: np.ndarray) -> float:
    """Half the width of the mean's confidence interval; NaN with fewer than two readers."""
    residuals = _reader_residuals(values, readers)
    return float(_quantile(len(residuals)) * np.sqrt(residuals @ residuals))


def paired_tests(values: pd.DataFrame, readers: np.ndarray) -> pd.DataFrame:
    """A two-sided t-test for each pair of columns, which measure the same impressions."""
    residuals = np.stack([_reader_residuals(values[name].to_numpy(), readers) for name in values])
    covariance, count = residuals @ residuals.T, residuals.shape[1]
    first, second = np.triu_indices(len(covariance), 1)
    variance = covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
    error = np.sqrt(variance.clip(0))
    means = values.to_numpy(np.float64).mean(axis=0)
    difference = means[first] - means[second]
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.where(difference == 0, 0, np.abs(difference) / error)
    p = 2 * stdtr(count - 1, -statistic)
    return pd.DataFrame(
        {
            "model": values.columns[first],
            "other": values.columns[second],
            "difference": difference,
            "margin": _quantile(count) * error,
            "p": p,
            "p_holm": holm(p),
        }
    )


def holm(p: np.ndarray) -> np.ndarray:
    """Correct p-values for multiple comparisons, by Holm's method."""
    order = np.argsort(p)
    corrected = np.empty_like(p)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)


def _reader_residuals(values: np.ndarray, readers: np.ndarray) -> np.ndarray:
    """A term for each reader; their squares add up to the variance of the mean."""
    codes, distinct = pd.factorize(readers)
    count = len(distinct)
    if count < 2:
        return np.full(1, np.nan)
    sums = np.bincount(codes, values - values.mean(dtype=np.float64))
    return sums / len(values) * np.sqrt(count / (count - 1))


def _quantile(readers: int) -> float:
    """Student's t critical value for `CONFIDENCE`, with this many readers."""
    return stdtrit(readers - 1, (1 + CONFIDENCE) / 2)

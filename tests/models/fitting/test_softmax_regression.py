import numpy as np
import pytest

from models.fitting.softmax_regression import fit_softmax_regression

TRUE = np.array([2.0, -1.0])


def fitted(impressions, lower=-np.inf):
    """Clicks drawn from a softmax whose weights are `TRUE`, fitted from a prior of (0, 0)."""
    random = np.random.default_rng(0)
    signals = random.normal(size=(impressions * 6, 2))
    noisy = (signals @ TRUE + random.gumbel(size=len(signals))).reshape(-1, 6)
    return fit_softmax_regression(
        lambda weights: signals @ weights + 1000,
        lambda slopes: slopes @ signals,
        labels=(noisy == noisy.max(axis=1, keepdims=True)).ravel(),
        counts=np.full(impressions, 6),
        impression_weights=np.ones(impressions),
        prior=np.zeros(2),
        l2_penalty=np.full(2, 20.0),
        lower=np.full(2, lower),
    )


def test_many_clicks_give_the_true_weights_and_few_stay_near_the_prior():
    assert fitted(10_000) == pytest.approx(TRUE, abs=0.1)
    assert np.abs(fitted(3)).max() < 0.3


def test_a_weight_stops_at_its_bound():
    wanted, unwanted = fitted(1000, lower=0)
    assert wanted > 1 and unwanted == 0

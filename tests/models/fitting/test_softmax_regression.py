import numpy as np
import pytest

from models.fitting.interest_projection import fit_interest_projection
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


def test_taste_is_what_a_reader_keeps_to_rather_than_what_varies_most():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(600, 3)) * [5, 0.1, 1]
    vectors[:, 1] += np.repeat([-1, 1], 300)
    histories = random.integers(300, size=(400, 6)) + 300 * (np.arange(400) % 2)[:, None]
    histories[::3, 2:] = -1
    centre, kernel = fit_interest_projection(vectors, histories, size=4)
    assert centre == pytest.approx(vectors[histories[histories >= 0]].mean(axis=0), abs=0.01)
    assert np.abs(kernel[:, 0]) == pytest.approx([0, 1, 0], abs=0.05)
    assert np.abs(kernel[:, 1:]).max() < 0.5 and not kernel[:, 3].any()


@pytest.mark.parametrize("histories", [[[0, -1], [1, -1]], [[1, 2], [1, 2]]])
def test_histories_that_show_no_taste_give_no_map(histories):
    assert fit_interest_projection(np.eye(3), np.array(histories), size=2) is None

import numpy as np
import pytest

from models.fitting.interest_projection import fit_interest_projection


def test_it_finds_the_direction_that_tells_readers_apart_not_the_one_that_varies_most():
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
def test_too_few_distinct_histories_give_no_projection(histories):
    assert fit_interest_projection(np.eye(3), np.array(histories), size=2) is None

import math

import numpy as np
import pytest

from models.fitting.losses import bpr_loss, softmax_loss


def test_softmax_is_minus_the_log_probability_of_the_first_column():
    assert float(softmax_loss(np.log([[2.0, 1, 5]], dtype="float32"))[0]) == pytest.approx(
        math.log(4)
    )


def test_bpr_is_the_mean_over_pairs():
    expected = -(math.log(2 / 3) + math.log(2 / 7)) / 2
    assert float(bpr_loss(np.log([[2.0, 1, 5]], dtype="float32"))[0]) == pytest.approx(expected)


@pytest.mark.parametrize("loss", [softmax_loss, bpr_loss])
def test_huge_scores_do_not_overflow(loss):
    np.testing.assert_allclose(loss(np.array([[1e4, 0], [0, 1e4]], "float32")), [0, 1e4])

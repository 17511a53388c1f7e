"""`explain`: the past clicks behind each score."""

import numpy as np

from models.settings import HISTORY_LENGTH
from tests.serving.contract.asking import Asking, assert_close, merged, reader


def texts(values):
    return [value.decode() for value in values]


class Explain(Asking):
    def test_explained_scores_are_the_served_ones(self, ask, scores, ids, rows):
        history, candidates = [ids[0], "x", ids[1], ids[2]], [ids[8], "unheard-of", ids[9]]
        (row,) = ask("explain", reader(history, candidates))
        assert_close(row["scores"], scores(history, candidates))
        assert row["known"].tolist() == [True, False, True]
        assert texts(row["titles"]) == [rows[8]["title"], "", rows[9]["title"]]
        assert texts(row["click_ids"]) == ids[2::-1]
        assert texts(row["click_titles"]) == [click["title"] for click in rows[2::-1]]
        assert row["weights"].shape == (3, 3)
        assert np.isfinite(row["weights"]).all()
        assert not row["weights"][1].any()

    def test_weights_follow_their_candidate(self, ask, ids):
        forwards, backwards = ask(
            "explain", reader(ids[:8], ids[6:12]), reader(ids[:8], ids[6:12][::-1])
        )
        assert_close(backwards["weights"], forwards["weights"][::-1])

    def test_only_real_clicks_have_weight(self, call, ids):
        histories = [[], ids[:2], ids[:30] * 2]
        readers = [reader(history, ids[:3]) for history in histories]
        outputs = call("explain", **merged("explain", readers))
        assert outputs["click_count"].tolist() == [0, 2, HISTORY_LENGTH]
        assert not outputs["weights"][0].any()
        assert not outputs["weights"][1, :, 2:].any()

"""The base class of LSTUR and the GRU model, in which the reader is a GRU's final state."""

from keras import ops

from models.encoded import Encoded
from models.ranker import Ranker, Scored


class RecurrentRanker(Ranker):
    """Scores by the dot product of a reader's and a candidate's `vector`.

    `encode_reader` also returns the `state_changes` of a `ClickGru`. A click's weight is how
    much reading it changed the candidate's score, so it can be negative.
    """

    def score(self, reader: Encoded, candidates: Encoded, training: bool = False) -> Scored:
        scores = ops.sum(candidates["vector"] * reader["vector"][:, None], axis=-1)
        return Scored(scores, candidates["vector"] @ ops.swapaxes(reader["state_changes"], 1, 2))

"""The base class of rankers with one vector for the reader and one for each article."""

from keras import ops

from models.encoded import Encoded
from models.ranker import Ranker, Scored


class DotProductRanker(Ranker):
    """Scores by the dot product of a reader's and a candidate's `vector`.

    `encode_reader` also returns `weights` `[readers, clicks]`, each click's part in the vector.
    """

    def score(self, reader: Encoded, candidates: Encoded, training: bool = False) -> Scored:
        scores = ops.sum(candidates["vector"] * reader["vector"][:, None], axis=-1)
        return Scored(scores, ops.tile(reader["weights"][:, None], (1, ops.shape(scores)[1], 1)))

"""Recent(K), and FIM (Wang et al., ACL 2020), which is Recent(50)."""

from keras import ops

from models.encoded import Encoded
from models.ranker import Scored
from models.rankers.interaction import InteractionRanker


class Recent(InteractionRanker):
    """Matches every candidate with the reader's latest `selected` clicks."""

    def score(self, reader: Encoded, candidates: Encoded, training: bool = False) -> Scored:
        readers, length = ops.shape(reader["real"])
        places = ops.arange(self.settings.selected, dtype="int32")
        clicks = ops.minimum(places, length - 1)
        real = ops.take(reader["real"], clicks, axis=1) & (places < length)
        gates = ops.cast(real, "float32")[:, None]
        return self.match(reader, candidates, ops.tile(clicks[None, None], (readers, 1, 1)), gates)

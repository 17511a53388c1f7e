"""Recent(K), and FIM (Wang et al., ACL 2020), which is Recent(50)."""

from models.encoded import Encoded
from models.ranker import Scored
from models.rankers.interaction import InteractionRanker


class Recent(InteractionRanker):
    """Matches every candidate with the reader's latest `selected` clicks."""

    def score(self, reader: Encoded, candidates: Encoded, training: bool = False) -> Scored:
        return self.match_latest(reader, self.personalise(candidates, reader))

"""The serving contract, as checks that any server or any loaded export can be put through.

A test class inherits from `Contract` and supplies two fixtures: `call(signature, **inputs)`, which
returns the outputs as arrays, and `catalog`, a table of at least 30 of the served articles.
"""

from tests.serving.contract.explain import Explain
from tests.serving.contract.fresh_articles import FreshArticles
from tests.serving.contract.limits import Limits
from tests.serving.contract.recommend import Recommend
from tests.serving.contract.scores import Scores


class Contract(Scores, FreshArticles, Explain, Recommend, Limits):
    pass

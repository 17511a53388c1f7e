import pytest
import tensorflow as tf

from models.features.featuriser import Featuriser
from models.settings import HISTORY_LENGTH
from serving.export.build import export
from serving.export.session import Session
from tests.fixtures import SERVING, make_ranker
from tests.serving.contract.asking import merged, reader

SIGNATURE = "rank_with_articles"


def test_only_the_sent_articles_that_a_score_depends_on_are_encoded(
    monkeypatch, vocabulary, articles, tmp_path
):
    table = Featuriser.table

    def failing_on_one_title(self, columns):
        tf.debugging.assert_none_equal(columns["title"], "Must not be encoded")
        return table(self, columns)

    monkeypatch.setattr(Featuriser, "table", failing_on_one_title)
    export(make_ranker("popularity"), vocabulary, None, articles, SERVING, tmp_path, [SIGNATURE])
    sent = [{"id": "unused", "title": "Must not be encoded"}, {"id": "used", "title": "Rain"}]

    with Session(tmp_path) as session:

        def known(history, candidates):
            inputs = merged(SIGNATURE, [reader(history, candidates, articles=sent)])
            return session.call(SIGNATURE, **inputs)["known"].all()

        assert known(["unused", *["N1"] * HISTORY_LENGTH], ["used"])
        with pytest.raises(tf.errors.InvalidArgumentError, match="Must not be encoded"):
            known(["unused", "N1"], ["used"])

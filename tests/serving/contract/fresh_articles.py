"""`rank_with_articles`: articles that arrive with the request."""

import pytest
from tensorflow.core.example.example_pb2 import Example

from serving.protocol import serialize_articles
from tests.serving.contract.asking import LOWEST, Asking, assert_close, assert_same, reader


def example(**columns):
    features = {name: {"bytes_list": {"value": values}} for name, values in columns.items()}
    return Example(features={"feature": features}).SerializeToString()


WHOLE = example(id=[b"A"], title=[b"Rain at last"])
MALFORMED = {
    "not a proto": b"\xff\xfe\xfd",
    "text": b"id,title\nA,Rain at last",
    "cut short": WHOLE[:-3],
    "no titles": example(id=[b"A"]),
    "fewer titles than ids": example(id=[b"A", b"B"], title=[b"Rain at last"]),
    "too many categories": example(id=[b"A"], title=[b"Rain"], category=[b"news", b"sports"]),
    "numbers for ids": Example(
        features={
            "feature": {
                "id": {"int64_list": {"value": [1]}},
                "title": {"bytes_list": {"value": [b"Rain at last"]}},
            }
        }
    ).SerializeToString(),
}


class FreshArticles(Asking):
    @pytest.fixture
    def reads_text(self):
        """Override with False for a model that knows an article by its id."""
        return True

    def test_sending_none_is_plain_ranking(self, scores, ids):
        assert_close(scores(ids[:5], ids[5:9], articles=b""), scores(ids[:5], ids[5:9]))

    def test_a_sent_article_scores_as_it_would_in_the_catalog(self, scores, ids, rows, reads_text):
        expected = scores(ids[:6], ids[6:12])
        assert_close(scores(ids[:6], ids[6:12], articles=rows[3:9]), expected)
        if reads_text:
            sent = [row | {"id": f"fresh-{row['id']}"} for row in rows[3:9]]
            names = ids[:3] + [row["id"] for row in sent] + ids[9:12]
            assert_close(scores(names[:6], names[6:], articles=sent[::-1]), expected)

    def test_an_id_and_a_title_are_enough(self, scores, ids):
        titles = [
            b"Rain at last",
            b"",
            b"caf\xe9 \xff\0 opens",
            "東京 🙂".encode(),
            b"word " * 5000,
        ]
        names = [b"A", b"B", b"C", b"D", b"E"]
        sent = example(id=names, title=titles)
        assert (scores(b"B C", b" ".join(names), articles=sent) > LOWEST).all()

    def test_one_id_may_be_a_different_article_for_each_reader(
        self, ask, scores, ids, rows, reads_text
    ):
        history, shared = ids[:5], [ids[20], "fresh"]
        sent = [[rows[n] | {"id": name} for name in shared] for n in (10, 11)]
        readers = [reader(history, shared, articles=articles) for articles in (*sent, [])]
        first, second, neither = ask("rank_with_articles", *readers)
        assert [row["known"].tolist() for row in (first, second, neither)] == [
            [True, True],
            [True, True],
            [True, False],
        ]
        assert_close(neither["scores"], scores(history, shared))
        if reads_text:
            assert_close(first["scores"], scores(history, [ids[10]] * 2))
            assert_close(second["scores"], scores(history, [ids[11]] * 2))

    def test_a_sent_article_is_forgotten_after_the_call(self, scores, ids, rows):
        before = scores(ids[:3], [ids[5], "fresh"], articles=b"")
        sent = serialize_articles(rows[9] | {"id": name} for name in (ids[0], ids[5], "fresh"))
        scores(ids[:3], [ids[5], "fresh"], articles=sent)
        assert_close(scores(ids[:3], [ids[5], "fresh"], articles=b""), before)

    @pytest.mark.parametrize("fault", MALFORMED)
    def test_malformed_articles_fail_only_their_reader(self, ask, ids, fault):
        good = reader(ids[:3], [ids[4], "A"], articles=WHOLE)
        bad = reader(ids[:3], [ids[4], "A"], articles=MALFORMED[fault])
        refused, answered = ask("rank_with_articles", bad, good)
        assert b"article" in refused["error"]
        assert refused["count"] == 0
        assert_same(answered, ask("rank_with_articles", good)[0])

import pytest

from components.data.text.glove import read_glove
from models.errors import InputError


def read(tmp_path, text):
    (path := tmp_path / "vectors.txt").write_bytes(text.encode())
    return [(line.token.decode(), line.vector().tolist()) for line in read_glove(path)]


@pytest.mark.parametrize("start", ["", "\ufeff", "3 2\n"])
def test_tokens_may_hold_spaces_or_be_numbers(tmp_path, start):
    text = start + "thé 1 -.5\r\n\n. . . 2e0 3 \n7 4 5"
    assert read(tmp_path, text) == [("thé", [1, -0.5]), (". . .", [2, 3]), ("7", [4, 5])]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("a,1,2", "line 1: expected a word and numbers"),
        ("a 1 2\nb 1", "line 2: its vector has 1 numbers"),
        ("a 1 2\nb 1 2 3", "line 2: its vector has 3 numbers"),
        ("a 1 2\nb 1 nan", "line 2: its vector holds something that is not a number"),
    ],
)
def test_a_bad_line_is_named(tmp_path, text, reason):
    with pytest.raises(InputError, match=reason):
        read(tmp_path, text)

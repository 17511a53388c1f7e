"""GloVe's text format: on each line a token, which may hold spaces, and then its numbers."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from components.data.text.pretrained import ALTERNATIVES
from models.errors import InputError

_MAX_LINE_BYTES = 2**20
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
# word2vec and fastText write the same format, under a line with the table's shape.
_HEADER = re.compile(rb"\d+ \d+")


class Line(NamedTuple):
    """One line of the file, with its numbers still unparsed."""

    path: Path
    number: int
    token: bytes
    numbers: bytes

    def vector(self) -> np.ndarray:
        """Parses the numbers. This is done on demand, since most of a file's lines are unused."""
        fields = self.numbers.split(b" ")
        if not all(map(_NUMBER.fullmatch, fields)):
            raise _line_error(
                self.path, self.number, "its vector holds something that is not a number"
            )
        return np.array(fields, np.float32)


def read_glove(path: Path) -> Iterator[Line]:
    """Yields each line, after checking that its vector is as long as the first line's."""
    size = 0
    with path.open("rb") as file:
        for number, raw in enumerate(iter(lambda: file.readline(_MAX_LINE_BYTES), b""), start=1):
            text = raw.removeprefix(codecs.BOM_UTF8).rstrip()
            if not text or (number == 1 and _HEADER.fullmatch(text)):
                continue
            if not size:
                fields = text.split(b" ")[1:]
                if not fields or not all(map(_NUMBER.fullmatch, fields)):
                    raise _line_error(
                        path, number, "expected a word and numbers, with spaces between"
                    )
                size = len(fields)
            found = text.count(b" ")
            *token, numbers = text.split(b" ", max(found - size, 0) + 1)
            if found < size or (found > size and _NUMBER.fullmatch(token[-1])):
                cause = f"its vector has {found} numbers, and the first line's has {size}"
                raise _line_error(path, number, cause)
            yield Line(path, number, b" ".join(token), numbers)


def _line_error(path: Path, line: int, cause: str) -> InputError:
    """Return, for the caller to raise, an error about one line of the file."""
    return InputError(
        f"{path}, line {line}: {cause}. Check that this is a whole, unzipped GloVe text file."
        f" {ALTERNATIVES}"
    )

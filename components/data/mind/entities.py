"""`entity_embedding.vec`: an entity's id and its vector on each line."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from components.data.mind.lines import Rows, quote, read_blocks, split_ids
from components.data.mind.source import ENTITIES, find_file
from models.settings import ENTITY_SIZE


def read_entities(path: Path) -> dict[str, np.ndarray]:
    """The vectors of a `.vec` file, or of the one in a folder or zip."""
    vectors: dict[str, np.ndarray] = {}
    for number, block in enumerate(read_blocks(find_file(path, ENTITIES), layout={})):
        rows = Rows(block)
        if number == 0 and _is_header(rows.lines[0].as_py().split()):
            rows.lines, rows.numbers = rows.lines[1:], rows.numbers[1:]
        _add_rows(rows, vectors)
    return vectors


def _is_header(cells: list[str]) -> bool:
    """Whether a line's cells are a header: column names, or word2vec's count and size."""
    if len(cells) == 2:
        return cells[0].isdigit() and cells[1] == str(ENTITY_SIZE)
    are_names = all(re.fullmatch(r"(?!nan$|inf$)[a-z]\w*", cell, re.IGNORECASE) for cell in cells)
    are_numbered = cells[1:] == [str(number + 1) for number in range(ENTITY_SIZE)]
    return len(cells) == 1 + ENTITY_SIZE and (are_names or are_numbered)


def _add_rows(rows: Rows, vectors: dict[str, np.ndarray]) -> None:
    """Parse and check lines of entity vectors, and add them to `vectors`."""
    cells = split_ids(pc.ascii_trim_whitespace(rows.lines))
    sizes = pc.list_value_length(cells).to_numpy() - 1
    rows.refuse(sizes == 0, rows.no_tabs)
    rows.refuse(
        sizes != ENTITY_SIZE,
        lambda row: (
            f"a vector of {sizes[row]} numbers instead of {ENTITY_SIZE}. Give each line an id and "
            f"{ENTITY_SIZE} numbers, separated by tabs, or remove the file: it is optional."
        ),
    )
    texts = pc.list_slice(cells, 1).flatten()
    numbers = _to_numbers(texts)
    rows.refuse(
        ~np.isfinite(numbers),
        lambda index: f"{quote(texts[index])} is not a finite number. Write it like -0.25.",
        rows=np.arange(len(numbers)) // ENTITY_SIZE,
    )
    ids = pc.list_element(cells, 0).to_pylist()
    pairs = zip(ids, numbers.reshape(-1, ENTITY_SIZE), strict=True)
    rows.refuse(
        [(vectors.setdefault(id_, vector) != vector).any() for id_, vector in pairs],
        lambda row: f"{quote(ids[row])} has another vector on an earlier line. Keep one of them.",
    )


def _to_numbers(texts: pa.Array) -> np.ndarray:
    """Parse texts as float32, with NaN for any that is not a number."""
    is_number = pc.match_substring_regex(texts, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
    return pc.if_else(is_number, texts, "nan").cast(pa.float32()).to_numpy()

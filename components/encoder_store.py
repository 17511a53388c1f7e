"""EncoderStore: checks the sentence encoder, and keeps a copy of it.

The step depends on no data, so all models, and all runs under one root, share its folder. Later
steps keep their cache of embeddings in it.
"""

import shutil
from pathlib import Path

from components.data.text.pretrained import ALTERNATIVES, encoder_files
from models.errors import InputError
from models.features.sentence_encoder import SentenceEncoder


def encoder_store(*, source: Path, out: Path) -> None:
    """Check that the sentence encoder in `source` loads, and copy its files into `out`."""
    try:
        size = SentenceEncoder(source).size
    except InputError as error:
        raise InputError(
            f"text.pretrained: cannot use this sentence encoder. {error}\n{ALTERNATIVES}"
        ) from error
    for file in encoder_files(source):
        copy = out / "encoder" / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    (out / "size.txt").write_text(str(size))

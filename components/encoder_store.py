"""EncoderStore: a copy of the sentence encoder, and every embedding that it has computed.

The step depends on no data, so all models, and all runs under one root, share its folder. Later
steps add embeddings to it, each file written whole or not at all.
"""

import shutil
from pathlib import Path

from components.data.text.pretrained import ALTERNATIVES, encoder_files
from components.data.text.stored_encoder import StoredEncoder
from models.errors import InputError


def encoder_store(*, source: Path, out: Path) -> None:
    for file in encoder_files(source):
        copy = out / "encoder" / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    try:
        size = StoredEncoder(out).encoder.size
    except (OSError, ValueError, KeyError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"text.pretrained: {source} is not a BERT sentence encoder with safetensors weights"
            f" and a vocab.txt or sentencepiece.bpe.model: {cause}\n{ALTERNATIVES}"
        ) from error
    (out / "size.txt").write_text(str(size))

"""Finds or downloads the source of pretrained vectors. Imports no TensorFlow."""

import hashlib
from contextlib import suppress
from pathlib import Path

from components.data.text.settings import DEFAULT_ENCODER, TextSettings
from models.errors import InputError
from serving.terminal import console

ALTERNATIVES = (
    f"Set text.pretrained to a Hugging Face sentence encoder such as {DEFAULT_ENCODER}, to a folder"
    " that holds a copy of one, to a GloVe text file, or to `none` for random vectors."
)
# What is read of a model on the hub, which often holds the same weights in several more formats.
_ENCODER_FILES = ["*.json", "vocab.txt", "sentencepiece.bpe.model", "model*.safetensors"]


def pretrained_source(settings: TextSettings) -> Path | None:
    """A GloVe file, an encoder's folder (downloaded if need be), or None for random vectors."""
    name = settings.pretrained
    if name is None or name.lower() == "none":
        return None
    path = Path(name).expanduser()
    if name and path.exists():
        return path
    if name.count("/") != 1 or name[0] in "./~" or path.suffix in (".txt", ".vec", ".zip"):
        raise InputError(f"text.pretrained: there is no file or folder {name!r}. {ALTERNATIVES}")
    return _download(name)


def pretrained_version(settings: TextSettings) -> str:
    """A digest that changes whenever the vectors' source does."""
    source = pretrained_source(settings)
    if source is None:
        return "none"
    version = hashlib.sha256()
    for file in encoder_files(source) if source.is_dir() else [source]:
        with file.open("rb") as contents:
            version.update(hashlib.file_digest(contents, "sha256").digest())
    return version.hexdigest()


def encoder_files(folder: Path) -> list[Path]:
    return sorted(file for pattern in _ENCODER_FILES for file in folder.rglob(pattern))


def _download(name: str) -> Path:
    """A copy in the hub's cache is used as it is, so that only the first run needs the network."""
    from huggingface_hub import snapshot_download  # Too slow to import for `--help`.

    try:
        with suppress(FileNotFoundError):
            cached = snapshot_download(name, allow_patterns=_ENCODER_FILES, local_files_only=True)
            return Path(cached)
        console.print(f"Downloading {name} from Hugging Face, once ...")
        return Path(snapshot_download(name, allow_patterns=_ENCODER_FILES))
    except Exception as error:  # The hub and its HTTP client share no base class of errors.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"text.pretrained: could not download {name} from Hugging Face: {cause}\n{ALTERNATIVES}"
        ) from error

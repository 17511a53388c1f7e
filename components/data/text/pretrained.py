"""Finds or downloads the source of pretrained vectors. Imports no TensorFlow."""

import hashlib
from contextlib import suppress
from functools import partial
from pathlib import Path

from components.data.text.settings import DEFAULT_ENCODER, TextSettings
from models.errors import InputError
from serving.terminal import console

ALTERNATIVES = (
    f"Set text.pretrained to a Hugging Face sentence encoder such as {DEFAULT_ENCODER}, to a folder"
    " that holds a copy of one, to a GloVe text file, or to `none` for random vectors."
)
# The files that are read. The hub often holds the same weights in several more formats.
_ENCODER_FILES = ["*.json", "vocab.txt", "sentencepiece.bpe.model", "model*.safetensors"]
_USUAL_FILES = [
    "config.json",
    "config_sentence_transformers.json",
    "model.safetensors",
    "modules.json",
    "sentence_bert_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
]


def pretrained_source(settings: TextSettings) -> Path | None:
    """A GloVe file, an encoder's folder (downloaded if need be), or None for random vectors."""
    name = settings.pretrained
    if name is None or name.lower() == "none":
        return None
    path = Path(name).expanduser()
    if name and path.exists():
        return path
    repository = name.partition("@")[0]
    if (
        repository.count("/") != 1
        or name[0] in "./~"
        or name.endswith((".txt", ".vec", ".zip", "@"))
    ):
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
    """The files of an encoder's folder that are read, at any depth."""
    return sorted(file for pattern in _ENCODER_FILES for file in folder.rglob(pattern))


def _download(name: str) -> Path:
    """Returns the folder of `org/model` or `org/model@revision` in the hub's cache.

    A complete copy is used as it is, so that only the first run needs the network.
    """
    from huggingface_hub import snapshot_download  # Too slow to import for `--help`.

    repository, _, revision = name.partition("@")
    # Modules have folders such as `2_Dense`.
    patterns = [*_ENCODER_FILES, *(f"[0-9]_*/{pattern}" for pattern in _ENCODER_FILES)]
    snapshot = partial(
        snapshot_download, repository, revision=revision or None, allow_patterns=patterns
    )
    try:
        with suppress(FileNotFoundError):
            folder = Path(snapshot(local_files_only=True))
            if _is_complete(repository, folder):
                return folder
        console.print(f"Downloading {name} from Hugging Face, once ...")
        # If the hub cannot be reached, this returns whatever the cache holds.
        folder = Path(snapshot())
        if _is_complete(repository, folder):
            return folder
        raise OSError(f"it cannot be reached, and the copy in {folder} is incomplete.")
    except Exception as error:  # The hub and its HTTP client share no base class of errors.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"text.pretrained: could not download {name} from Hugging Face: {cause}\n{ALTERNATIVES}"
        ) from error


def _is_complete(repository: str, snapshot: Path) -> bool:
    """Whether a folder that `snapshot_download` returned holds the whole model."""
    from huggingface_hub import get_cached_repo_tree, try_to_load_from_cache
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    commit = snapshot.name
    with suppress(CachedRepoTreeNotFoundError):
        # Where the cache lists the model's files, `snapshot_download` has checked them all.
        get_cached_repo_tree(repository, revision=commit)
        return True
    # Another program filled the cache, one file at a time, and noted those that the model lacks.
    # If any other file is missing, loading the encoder fails and names it.
    return all(try_to_load_from_cache(repository, file, revision=commit) for file in _USUAL_FILES)

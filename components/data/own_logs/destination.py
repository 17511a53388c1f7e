"""Replaces an earlier import in the output folder, and refuses to replace anything else."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from components.data.mind.source import BEHAVIORS, CLICKS, METADATA, NEWS, NOTES
from models.errors import InputError
from serving.files import locked

COUNTS_FILE = "import-counts.json"
_SPLITS = ("train", "dev", "test")


@contextmanager
def replacing_import(out: Path) -> Iterator[Path]:
    """Yields an empty folder, whose contents replace those of `out` if all goes well."""
    new, old = out / ".import.new", out / ".import.old"
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / ".import.lock").touch()
    except OSError as error:
        raise InputError(
            f"{out} cannot be written: {error.strerror}. Choose another --out."
        ) from None
    with locked(out / ".import.lock", f"another import into {out}"):
        for split in _SPLITS:
            _check_is_import(out / split)
        for folder in (new, old):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        try:
            yield new
            # All old splits are moved out first, so that a crash cannot pair one with a new one.
            for source, target in ((out, old), (new, out)):
                for name in (*_SPLITS, COUNTS_FILE):
                    if (source / name).exists():
                        (source / name).rename(target / name)
        finally:
            shutil.rmtree(new)
            shutil.rmtree(old)


def _check_is_import(split: Path) -> None:
    """Raise if the folder `split` exists and holds other files than an import writes."""
    names = {file.name for file in split.glob("[!.]*")} - {CLICKS, METADATA}
    if split.exists() and names != {BEHAVIORS, NEWS, NOTES}:
        raise InputError(f"{split} holds what no import wrote. Move it, or choose another --out.")

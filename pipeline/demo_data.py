"""Writes invented `train`, `dev` and `test` splits in MIND's format."""

import argparse
from pathlib import Path

from components.data.settings import DemoSettings
from models.errors import InputError
from pipeline.cli.command import run_command
from pipeline.cli.flags import add_setting_flags, settings_from
from pipeline.config.file import check_local
from serving.terminal import console


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m pipeline.demo_data", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write")
    add_setting_flags(parser, "the logs", DemoSettings)
    arguments = parser.parse_args()
    out, settings = arguments.out, settings_from(DemoSettings, arguments)
    check_local("--out", str(out))
    _check_free(out)

    from components.data.demo import generate

    best_auc = generate(out, settings)
    console.print(f"Wrote train, dev and test to {out}.")
    console.print(f"The true click propensities reach an AUC of {best_auc:.4f} on dev.")


def _check_free(out: Path) -> None:
    """Create `out`, or raise if it already holds a split, which may be somebody's real logs."""
    for split in ("train", "dev", "test"):
        if (out / split).exists():
            raise InputError(f"{out / split} exists already. Remove it, or choose another --out.")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{out} cannot be made: {error.strerror}. Choose another --out.") from None


if __name__ == "__main__":
    run_command(main)

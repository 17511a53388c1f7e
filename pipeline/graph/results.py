"""Replaces `root/results` as a whole, so that it never mixes two runs."""

import json
import shutil
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from models.errors import InputError
from pipeline.graph.store import MANIFEST
from serving.files import write_json
from serving.terminal import console

# Lists the files that the run wrote. No other is ever deleted.
WRITTEN = ".written.json"


def check_results(root: Path) -> None:
    """Refuse a `results` folder that no run wrote."""
    results = root / "results"
    if any(results.glob("*")) and not (results / WRITTEN).exists():
        raise InputError(
            f"A run would replace {results}, which no run wrote. Move it, or set another `root`."
        )


def swap_results(report: Path, root: Path, settings: dict[str, Any]) -> None:
    """Replace `root/results` with a copy of the Reporter's output."""
    results, new, old = root / "results", root / ".results.new", root / ".results.old"
    shutil.rmtree(new, ignore_errors=True)
    _discard(old)
    shutil.copytree(report, new, ignore=shutil.ignore_patterns(MANIFEST))
    write_json(new / "settings.json", settings)
    write_json(
        new / WRITTEN, sorted(str(p.relative_to(new)) for p in new.rglob("*") if p.is_file())
    )
    if results.exists():
        results.rename(old)
    new.rename(results)
    _discard(old)


def _discard(old: Path) -> None:
    """Delete an earlier run's results. Files that the user added move to `kept-TIME`."""
    if (old / WRITTEN).exists():
        for name in [*json.loads((old / WRITTEN).read_text()), WRITTEN]:
            (old / name).unlink(missing_ok=True)
    for folder in sorted([old, *old.rglob("*")], reverse=True):
        with suppress(OSError):  # Only an empty folder goes.
            folder.rmdir()
    if old.exists():
        kept = old.rename(old.with_name(f"kept-{datetime.now():%Y%m%d-%H%M%S-%f}"))
        console.print(f"The files that you added to the last results are now in {kept}.")

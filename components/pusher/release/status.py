"""What a root serves, in words."""

import time
from datetime import datetime

from components.pusher.release.changes import opened, some
from components.pusher.release.shelf import DEMO_WEIGHTS, Shelf, fits
from serving.terminal import console, printable

LEFT_OUT = "the last refresh named another model"
CUT_SHORT = "the last command did not finish. Run it again."
STRAY = "no release wrote it, and a server tries it first. Delete it."


def show_status(shelf: Shelf, model: str | None) -> None:
    with opened(shelf, model) as catalog:
        articles = catalog.served
        lines = [f"Catalog: {len(articles):,} articles, {articles['current'].sum():,} current"]
        if catalog.withdrawn:
            lines.append(f"  withdrawn    {some(catalog.withdrawn)}")
        for name, (number, folder, release) in shelf.served().items():
            if model not in (None, name):
                continue
            data = "demo data" if release.weights.demo else "your data"
            earlier = f"weights of {_when(release.earlier[0].since)}" if release.earlier else "none"
            lines += [
                f"{name}: version {number}, in {folder}",
                f"  published    {_when(release.published)}, by a {release.reason}",
                f"  weights of   {_when(release.weights.since)}, trained on {data}",
                f"  rollback to  {earlier}",
            ]
            if release.catalog != catalog.digest:
                why = LEFT_OUT if name in catalog.left_out else CUT_SHORT
                why = why if fits(release, catalog) else DEMO_WEIGHTS
                lines.append(f"  behind       the catalog: {why}")
            for stray in shelf.versions(name).strays():
                lines.append(f"  in the way   {stray}: {STRAY}")
            if note := shelf.held_back(name):
                lines.append(f"  held back    a newer model, {_when(note['when'])}: {note['why']}")
    console.print(printable("\n".join(lines)))


def _when(moment: float) -> str:
    minutes = (time.time() - moment) / 60
    units = (("days", 1440), ("hours", 60), ("minutes", 1))
    unit, length = next((pair for pair in units if minutes >= 2 * pair[1]), units[-1])
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M} ({minutes / length:.0f} {unit} ago)"

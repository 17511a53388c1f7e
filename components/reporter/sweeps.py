"""Groups a run's swept models: into lines for a numeric setting, and grids for two others."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from components.reporter.results import Result

# For each swept number, the lines of its plot: a label, and the models along it in order.
Lines = dict[str, dict[str, list[Result]]]


@dataclass(frozen=True)
class Grid:
    """The models of an entry that sweeps two settings, neither of them a number."""

    entry: str
    keys: tuple[str, ...]  # down, then across
    cells: dict[tuple[Any, ...], Result]

    def values(self, axis: int) -> list[Any]:
        """The distinct values of the setting along `axis`: 0 for rows, 1 for columns."""
        return list(dict.fromkeys(point[axis] for point in self.cells))


def find_lines(results: list[Result]) -> Lines:
    """The lines to plot for each swept number. Entries that sweep the same one share a plot."""
    lines: Lines = defaultdict(lambda: defaultdict(list))
    for result in results:
        if key := _swept_number(result):
            others = [f"{name} {value}" for name, value in result.swept.items() if name != key]
            line = lines[key][", ".join([str(result.entry), *others])]
            line.append(result)
            line.sort(key=lambda each: each.swept[key])
    return lines


def find_grids(results: list[Result]) -> list[Grid]:
    """A `Grid` for each entry that sweeps two settings that are not numbers."""
    grids: dict[str, Grid] = {}
    for result in results:
        if len(result.swept) == 2 and not _swept_number(result):
            entry = str(result.entry)
            grid = grids.setdefault(entry, Grid(entry, tuple(result.swept), {}))
            grid.cells[tuple(map(str, result.swept.values()))] = result
    return list(grids.values())


def _swept_number(result: Result) -> str | None:
    """The first swept key whose value is a number, if any."""
    return next((key for key, value in result.swept.items() if type(value) in (int, float)), None)

"""Recognises, among the models of a run, the sweeps of a number and the grids of two choices."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from components.reporter.results import Result

# For each swept number, the lines of its plot: a label, and the models along it in order.
Lines = dict[str, dict[str, list[Result]]]


@dataclass(frozen=True)
class Grid:
    entry: str
    keys: tuple[str, ...]  # down, then across
    cells: dict[tuple[Any, ...], Result]

    def values(self, axis: int) -> list[Any]:
        return list(dict.fromkeys(point[axis] for point in self.cells))


def find_lines(results: list[Result]) -> Lines:
    """Entries that sweep the same number share a plot, so that they can be compared."""
    lines: Lines = defaultdict(lambda: defaultdict(list))
    for result in results:
        if key := _swept_number(result):
            others = [f"{name} {value}" for name, value in result.swept.items() if name != key]
            line = lines[key][", ".join([str(result.entry), *others])]
            line.append(result)
            line.sort(key=lambda each: each.swept[key])
    return lines


def find_grids(results: list[Result]) -> list[Grid]:
    grids: dict[str, Grid] = {}
    for result in results:
        if len(result.swept) == 2 and not _swept_number(result):
            entry = str(result.entry)
            grid = grids.setdefault(entry, Grid(entry, tuple(result.swept), {}))
            grid.cells[tuple(map(str, result.swept.values()))] = result
    return list(grids.values())


def _swept_number(result: Result) -> str | None:
    return next((key for key, value in result.swept.items() if type(value) in (int, float)), None)

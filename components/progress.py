"""The terminal that steps report to."""

from collections.abc import Iterable
from typing import TypeVar

from rich.console import Console
from rich.progress import track as rich_track

Item = TypeVar("Item")

# Users' text is printed as it is, never read as markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Yield `items` under a progress bar that disappears when they end."""
    return rich_track(
        items, description, total, console=console, transient=True, disable=not console.is_terminal
    )

"""The terminal, and users' text made safe to print on it."""

import re

from rich.console import Console

# Users' text is printed as it is, never read as markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

# Control characters but tab and newline, and the marks that reverse the direction of what follows.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` with whatever a terminal would act on spelt out as an escape."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)

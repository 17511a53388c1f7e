"""Brings the SavedModels up to date with the catalog, in a process that the API starts."""

import os
import sys
from pathlib import Path

from models.errors import InputError
from serving.registry.model_registry import Change, ModelRegistry
from serving.terminal import printable

if __name__ == "__main__":
    os.nice(10)  # Readers' requests come first.
    try:
        ModelRegistry(Path(sys.argv[1])).apply(lambda now: Change(now.catalog, "catalog update"))
    except InputError as error:
        sys.exit(f"Error: {printable(str(error))}")

"""Brings the SavedModels up to date with the catalog, in a process that the API starts."""

import os
import sys
from pathlib import Path

from serving.registry.model_registry import Change, ModelRegistry

if __name__ == "__main__":
    os.nice(10)  # Readers' requests come first.
    ModelRegistry(Path(sys.argv[1])).apply(lambda state: Change(state.catalog, "catalog update"))

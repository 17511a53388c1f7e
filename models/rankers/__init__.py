"""The built-in rankers, one to a module."""

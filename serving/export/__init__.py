"""From a ranker to a SavedModel, and loading one."""

"""Alembic's environment, and a revision for each version of the registry's tables."""

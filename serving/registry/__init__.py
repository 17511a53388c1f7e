"""What a root serves: the catalog, model versions and rollback."""

"""Runs the revisions inside the transaction that `database.transaction` has opened."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()

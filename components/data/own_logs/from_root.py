"""Imports the events that a root's API has stored."""

from pathlib import Path
from tempfile import TemporaryDirectory

from components.data.own_logs.importer import Source, import_logs
from components.data.own_logs.settings import ImportSettings, TableFormat
from serving.api.training_tables import write_training_tables


def import_root(root: Path, out: Path, settings: ImportSettings) -> list[str]:
    """Write the splits as `import_logs` does, and return their names."""
    with TemporaryDirectory() as folder:
        events, articles = write_training_tables(root, Path(folder))
        return import_logs(
            Source([events], TableFormat(table="events", exact_ids=True)),
            Source([articles], TableFormat(exact_ids=True)),
            out,
            # The tables are ours, so many anonymous events do not point to a wrong column.
            settings.model_copy(update={"max_dropped": 1.0}),
        )

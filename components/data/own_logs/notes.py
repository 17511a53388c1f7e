"""`import.json`: facts about an imported split that MIND's files have no column for."""

from typing import Literal

from pydantic import ValidationError

from components.data.mind.source import SourceFile
from models.errors import InputError
from models.settings import Settings


class ImportNotes(Settings):
    """The contents of `import.json`. The defaults describe a split that has none."""

    # Whether the candidates that were not clicked are drawn by the import, rather than logged.
    sampled: bool = False
    # Epoch seconds, by article id.
    published: dict[str, int] = {}
    # What the split's leaderboard calls the file inside a submitted zip.
    submission_name: Literal["prediction.txt", "predictions.txt"] = "prediction.txt"


def read_notes(file: SourceFile | None) -> ImportNotes:
    if file is None:
        return ImportNotes()
    with file.open() as stream:
        try:
            return ImportNotes.model_validate_json(stream.read())
        except ValidationError as error:
            raise InputError(
                f"{file} is not as `python -m pipeline.import_logs` wrote it: "
                f"{error.errors()[0]['msg']}. Import the logs again."
            ) from None

"""InfraValidator: an export has to load and answer the way that TF Serving will ask it to."""

from pathlib import Path

from serving.export.validation import check_answers


def infra_validator(*, export: Path, out: Path) -> None:
    """Raise unless the export loads and answers requests. Writes nothing into `out`."""
    check_answers(export / "model")

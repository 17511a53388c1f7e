"""InfraValidator: an export has to load and answer the way that TF Serving will ask it to."""

from pathlib import Path

from serving.export.validation import check_answers


def infra_validator(*, export: Path, out: Path) -> None:
    """Writes nothing: that its artifact exists is the result."""
    check_answers(export / "model")

"""Checks that an export loads and answers, as TF Serving will ask it to."""

from pathlib import Path

import numpy as np

from serving.export.layout import warmup_requests
from serving.export.session import DEFAULT_SIGNATURE, Session


class UnservableError(RuntimeError):
    """An export that loads, but does not answer its warm-up requests correctly."""


def check_answers(saved_model: Path) -> None:
    """Replay the warm-up requests, and raise unless each signature answers without error."""
    answered = set()
    with Session(saved_model) as session:
        for request in warmup_requests(saved_model):
            signature = request.model_spec.signature_name or DEFAULT_SIGNATURE
            outputs = session.replay(request)
            if errors := [error.decode() for error in outputs["error"] if error]:
                raise UnservableError(f"{saved_model}: {signature} answered: {errors[0]}")
            if not np.isfinite(outputs.get("scores", 0)).all():
                raise UnservableError(
                    f"{saved_model}: {signature} gave scores that are not finite."
                )
            answered.add(signature)
        if untested := {DEFAULT_SIGNATURE, *session.signatures} - answered:
            raise UnservableError(f"{saved_model}: no warm-up request for {sorted(untested)}.")

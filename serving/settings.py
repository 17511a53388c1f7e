"""The serving contract's settings and limits. Imports no TensorFlow."""

from pydantic import Field, PositiveFloat

from models.settings import Settings

# For one reader.
MAX_CANDIDATES = 5_000
MAX_HISTORY = 10_000
MAX_ARTICLES = 1_000
# For one request.
MAX_READERS = 256
MAX_MESSAGE_BYTES = 16 * 2**20
# Readers and pieces are scored side by side, so sharing out an op as well only adds hand-offs.
THREADS_AN_OP = 1


class ServingSettings(Settings):
    """How `recommend` picks its list, and how long the catalog keeps an article."""

    current_hours: PositiveFloat = 48
    keep_days: PositiveFloat = 30
    shortlist: int = Field(100, ge=1, le=MAX_CANDIDATES)
    recommendations: int = Field(10, ge=1, le=MAX_CANDIDATES)

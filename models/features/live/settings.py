"""The `signals` section of the configuration."""

from pydantic import Field

from models.settings import Settings


class SignalSettings(Settings):
    # Seconds until an event counts towards other readers' requests.
    delay: int = Field(60, ge=0, le=86_400)

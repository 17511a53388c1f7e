"""How Beam runs. Does not import Beam."""

from models.settings import Settings


class BeamOptions(Settings):
    """How the Beam steps run. It never changes what they write."""

    runner: str = "DirectRunner"
    flags: tuple[str, ...] = ()

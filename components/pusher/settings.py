"""When a newly trained model replaces the one being served."""

from models.settings import Settings, Share


class PushSettings(Settings):
    # How far its AUC on held-out impressions may fall below the served version's.
    tolerance: Share = 0.005
    # Publish it even if it is worse, refitted or rolled back.
    force: bool = False

"""SFI's encoders, interactors and predictor."""

"""The speed to compare with: the same models in PyTorch. Needs the `yardstick` extra."""

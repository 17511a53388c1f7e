"""How an export scores with `serving.device: gpu`: many readers at once, in a few fixed shapes."""

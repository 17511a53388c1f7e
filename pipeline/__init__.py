"""The commands, one to a module. Subpackages hold what they share."""

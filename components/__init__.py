"""One pipeline step to a module, and MIND's file formats."""

"""The pipeline's steps, one to a module or package. No step imports another."""

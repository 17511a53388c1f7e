"""Pretrained word vectors and sentence encoders."""

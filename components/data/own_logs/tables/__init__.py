"""Reads CSV, JSON Lines and Parquet files as one table of text."""

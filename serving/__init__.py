"""Signatures and export, the client, and a stand-in for TF Serving."""

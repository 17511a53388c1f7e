"""Exports, the registry of what is served, the client, and a stand-in for TF Serving."""

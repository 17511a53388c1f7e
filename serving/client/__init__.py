"""Calls TF Serving, or its stand-in, over gRPC."""

from serving.client.calls import Client
from serving.client.results import (
    Article,
    Click,
    Explanation,
    Ranked,
    Recommendation,
    RequestError,
    ServingError,
)

__all__ = [
    "Article",
    "Click",
    "Client",
    "Explanation",
    "Ranked",
    "Recommendation",
    "RequestError",
    "ServingError",
]

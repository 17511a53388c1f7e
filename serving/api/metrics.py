"""What the API reports to Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

_SECONDS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Histogram(
            "newsstand_request_seconds",
            "Time to answer",
            ["path", "status"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.lists = Counter("newsstand_lists", "Lists returned", ["model"], registry=registry)
        self.fallbacks = Counter(
            "newsstand_fallbacks",
            "Trending lists returned because the model did not answer",
            ["model"],
            registry=registry,
        )
        self.events = Counter("newsstand_events", "Events acknowledged", registry=registry)
        self.version = Gauge(
            "newsstand_model_version", "The version in use", ["model"], registry=registry
        )
        self.lag = Gauge(
            "newsstand_database_lag_seconds",
            "Time since the database was last read",
            registry=registry,
        )
        self.failures = Counter(
            "newsstand_background_failures",
            "Failures of background work",
            ["task"],
            registry=registry,
        )

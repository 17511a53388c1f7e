# For a Prometheus that runs on the same host as the container.
scrape_configs:
  - job_name: newsstand
    scrape_interval: 15s
    metrics_path: /monitoring/prometheus/metrics
    static_configs:
      - targets: ["127.0.0.1:8501"]

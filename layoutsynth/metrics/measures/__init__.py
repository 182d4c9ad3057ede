"""The metrics. Each module defines a `METRICS` dictionary, which `metrics.registry` includes."""

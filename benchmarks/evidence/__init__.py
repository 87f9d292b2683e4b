"""Level and power, by seeded simulation. Run ``python -m benchmarks.evidence --help``."""

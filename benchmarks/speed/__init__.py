"""Time and memory beside peers. Run ``python -m benchmarks.speed --help``."""

"""Simulations and benchmarks behind the figures in the manual."""

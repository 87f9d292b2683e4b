"""Kernels, alignment and resampling, on arrays alone."""

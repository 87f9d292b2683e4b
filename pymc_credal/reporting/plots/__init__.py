"""One module for each plot, on a shared canvas."""

"""The statistical methods, on arrays alone."""

"""What a misfit does to a fit's estimates, on arrays."""

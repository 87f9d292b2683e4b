"""Users' samples, for the four tests and `CredalSet`."""

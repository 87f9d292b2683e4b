"""Users' fits and draws, for the model check."""

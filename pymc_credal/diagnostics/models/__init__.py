"""What a model check finds."""

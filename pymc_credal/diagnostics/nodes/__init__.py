"""What a node check finds."""

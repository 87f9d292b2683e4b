"""What the four tests find, and bounds over a credal set."""

"""What a calibration test finds."""

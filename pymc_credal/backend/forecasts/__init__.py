"""The calibration tests."""

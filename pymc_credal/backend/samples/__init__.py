"""The four tests."""

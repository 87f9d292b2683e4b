"""Users' ensembles, for the calibration tests."""

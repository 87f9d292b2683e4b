"""What a result shows besides its p-value: curves, maps, intervals and bounds."""

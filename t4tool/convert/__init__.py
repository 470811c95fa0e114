"""Converting T4 0.x datasets to 1.0."""

"""Pack, convert and check T4 datasets."""

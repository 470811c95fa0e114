"""Reading the dataset under check. What several rules need is read once and shared."""

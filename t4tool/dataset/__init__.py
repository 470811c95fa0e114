"""Finding T4 datasets and reading what they hold."""

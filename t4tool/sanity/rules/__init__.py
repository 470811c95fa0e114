"""The rules that t4-devkit's t4sanity has too, one module for each group of IDs."""

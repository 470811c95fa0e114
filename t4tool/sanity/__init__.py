"""Checking a dataset against rules. `catalog` lists them all, and `runner` applies them."""

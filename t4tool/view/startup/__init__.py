"""The folder that goes on PYTHONPATH. Each module in it hides one of the user's, so it has only one."""
